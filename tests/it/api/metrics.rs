//! The counts for Prometheus.

use super::*;

#[test]
fn metrics_count_runs_calls_tokens_and_cost() {
    let script =
        [fail(503, "busy"), read("a.txt").and_call("made_up", "{}"), say("Read."), write("b.txt", "b")];
    let (errand, _model) = start_with("input_price = 1000.0\noutput_price = 15000.0", script);
    errand.write("a.txt", "a");
    errand.send("read").done();
    errand.send("write").question();
    let metrics = errand.get("/metrics").text;
    for line in [
        r#"errand_runs_total{status="done"} 1"#,
        r#"errand_run_seconds_count 1"#,
        r#"errand_model_calls_total{model="mock/scripted",outcome="ok"} 3"#,
        r#"errand_model_calls_total{model="mock/scripted",outcome="failed"} 1"#,
        r#"errand_model_call_seconds_count{model="mock/scripted"} 4"#,
        r#"errand_tokens_total{model="mock/scripted",kind="output"} 30"#,
        r#"errand_cost_usd_total{model="mock/scripted"} 0.75"#,
        r#"errand_tool_calls_total{tool="read_files",outcome="ok"} 1"#,
        r#"errand_tool_calls_total{tool="unknown",outcome="error"} 1"#,
        r#"errand_tool_call_seconds_count{tool="read_files"} 1"#,
        "errand_open_questions 1",
        "errand_live_sessions 1",
        "# EOF",
    ] {
        assert!(metrics.lines().any(|shown| shown == line), "{line} is missing from:\n{metrics}");
    }
}
