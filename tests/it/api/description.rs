//! The OpenAPI description, against the routes that are served and the manual.

use super::*;
use std::collections::BTreeSet;

/// The methods of each path that is described, in capitals.
fn described(errand: &Errand) -> Vec<(String, BTreeSet<String>)> {
    let document = errand.get("/v1/openapi.json").ok();
    let methods =
        |item: &Value| item.as_object().unwrap().keys().map(|method| method.to_uppercase()).collect();
    document["paths"].as_object().unwrap().iter().map(|(path, item)| (path.clone(), methods(item))).collect()
}

#[test]
fn every_route_is_described_with_just_the_methods_that_it_takes() {
    let (errand, _model) = start([]);
    let described = described(&errand);
    for (path, methods) in &described {
        let refusal = errand.request(Method::TRACE, &path.replace(['{', '}'], "")).fetch();
        assert_eq!(refusal.status, 405, "{path}");
        let allowed = refusal.headers["allow"].to_str().unwrap().split(", ").map(String::from);
        assert_eq!(&allowed.collect::<BTreeSet<_>>(), methods, "{path}");
    }
    let route = regex::Regex::new(r#""(/v1/[^"]+)""#).unwrap();
    for file in ignore::Walk::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src/frontends/http")).flatten() {
        let source = std::fs::read_to_string(file.path()).unwrap_or_default();
        for (_, [named]) in route.captures_iter(&source).map(|found| found.extract()) {
            // That pattern lets an id hold slashes.
            let named = named.replace(":.+}", "}");
            assert!(described.iter().any(|(path, _)| *path == named), "{named} is not described");
        }
    }
}

#[test]
fn every_route_is_in_the_manual_and_all_but_two_need_the_token() {
    let (errand, _model) = start([]);
    let mut open = Vec::new();
    for (path, methods) in described(&errand) {
        for method in methods {
            let route = format!("{method} {path}");
            assert!(include_str!("../../../docs/api.md").contains(&format!("`{route}")), "{route}");
            if errand.anonymous(method.parse().unwrap(), &path).fetch().status != 401 {
                open.push(route);
            }
        }
    }
    assert_eq!(open, ["GET /healthz", "POST /v1/auth/session"]);
}

#[test]
fn every_schema_that_is_named_is_defined() {
    let (errand, _model) = start([]);
    let document = errand.get("/v1/openapi.json");
    let schemas = &document.json()["components"]["schemas"];
    for rest in document.text.split("#/components/schemas/").skip(1) {
        let name = rest.split('"').next().unwrap();
        assert!(schemas[name].is_object(), "{name}");
    }
}
