//! Spreadsheets: a table for each sheet, under its own row numbers and column letters.

use super::{damaged, table};
use calamine::{Data, Reader, Xlsx};
use std::collections::{BTreeMap, BTreeSet};
use std::io::Cursor;

/// By row, then by column. Only cells that hold something take room, however far out they lie.
#[derive(Default)]
struct Sheet(BTreeMap<u32, Vec<(u32, String)>>);

pub fn convert_xlsx(bytes: &[u8]) -> Result<String, String> {
    let mut book = Xlsx::new(Cursor::new(bytes)).map_err(damaged)?;
    let mut text = String::new();
    for name in book.sheet_names() {
        let mut sheet = Sheet::default();
        // A sheet that is only a chart has no cells.
        match book.worksheet_cells_reader(&name) {
            Err(calamine::XlsxError::NotAWorksheet(_)) => {}
            cells => {
                let mut cells = cells.map_err(damaged)?;
                while let Some(cell) = cells.next_cell_with_formula().map_err(damaged)? {
                    // Libraries such as openpyxl write formulas, and leave their values to a spreadsheet.
                    let value = match (cell.value.into(), cell.formula) {
                        (Data::Empty, Some(formula)) => Data::String(format!("={formula}")),
                        (value, _) => value,
                    };
                    sheet.add(cell.pos, &value);
                }
            }
        }
        text += &sheet.render(&name);
    }
    Ok(text)
}

/// `.xls`, `.xlsb` and `.ods`.
pub fn convert_other(bytes: &[u8]) -> Result<String, String> {
    let mut book = calamine::open_workbook_auto_from_rs(Cursor::new(bytes)).map_err(damaged)?;
    if book.sheet_names().is_empty() {
        return Err(damaged("it has no sheet"));
    }
    let mut text = String::new();
    for name in book.sheet_names() {
        let (range, mut sheet) = (book.worksheet_range(&name).map_err(damaged)?, Sheet::default());
        let (top, left) = range.start().unwrap_or_default();
        range
            .used_cells()
            .for_each(|(row, column, value)| sheet.add((top + row as u32, left + column as u32), value));
        text += &sheet.render(&name);
    }
    Ok(text)
}

impl Sheet {
    fn add(&mut self, (row, column): (u32, u32), value: &Data) {
        let text = spelled(value);
        if !text.is_empty() {
            self.0.entry(row).or_default().push((column, text));
        }
    }

    fn render(self, name: &str) -> String {
        let columns: BTreeSet<_> = self.0.values().flatten().map(|(column, _)| *column).collect();
        let columns = Vec::from_iter(columns);
        let mut rows = vec![
            [String::new()]
                .into_iter()
                .chain(columns.iter().map(|column| letters(*column)))
                .collect::<Vec<_>>(),
        ];
        for (number, cells) in self.0 {
            let mut row = vec![(u64::from(number) + 1).to_string()];
            for (column, text) in cells {
                let place = columns.partition_point(|earlier| *earlier < column) + 1;
                row.resize(row.len().max(place + 1), String::new());
                row[place] = text;
            }
            rows.push(row);
        }
        format!(
            "## Sheet: {name}\n{}",
            if columns.is_empty() { "[No cells.]\n".into() } else { table(&rows) }
        )
    }
}

fn letters(column: u32) -> String {
    (column / 26).checked_sub(1).map(letters).unwrap_or_default()
        + &char::from(b'A' + (column % 26) as u8).to_string()
}

/// Dates in ISO form, and numbers to the 15 digits that a spreadsheet itself shows.
fn spelled(value: &Data) -> String {
    match value {
        Data::Float(number) => format!("{number:.14e}").parse().unwrap_or(*number).to_string(),
        Data::DateTime(time) if time.is_duration() => {
            let (sign, seconds) =
                (if time.as_f64() < 0.0 { "-" } else { "" }, (time.as_f64().abs() * 86_400.0).round() as u64);
            format!("{sign}{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
        }
        Data::DateTime(time) => {
            let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
            let (date, clock) =
                (format!("{year:04}-{month:02}-{day:02}"), format!("{hour:02}:{minute:02}:{second:02}"));
            match (time.as_f64() < 1.0, (hour, minute, second) == (0, 0, 0)) {
                (true, _) => clock,
                (false, true) => date,
                (false, false) => format!("{date} {clock}"),
            }
        }
        other => other.to_string(),
    }
}
