//! Prints the report for people.

use serde_json::Value as Json;

fn list(value: &Json) -> &[Json] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Json) -> &str {
    value.as_str().unwrap_or_default()
}

#[derive(Default)]
struct Page(String);

impl Page {
    /// A library's text must not be able to drive the terminal, so control characters are escaped.
    fn line(&mut self, indent: usize, line: &str) {
        self.0.extend(std::iter::repeat_n(' ', if line.trim().is_empty() { 0 } else { indent }));
        for letter in line.trim_end().chars() {
            if letter.is_control() && letter != '\t' {
                self.0.extend(letter.escape_default());
            } else {
                self.0.push(letter);
            }
        }
        self.0.push('\n');
    }

    /// A line, with its doc beneath it.
    fn entry(&mut self, indent: usize, line: &str, entry: &Json) {
        self.line(indent, line);
        let doc = text(&entry["doc"]);
        let written = doc.lines().filter(|line| !line.trim().is_empty());
        let margin = written.map(|line| line.len() - line.trim_ascii_start().len()).min();
        let lines: Vec<_> =
            doc.lines().map(|line| line.get(margin.unwrap_or(0)..).unwrap_or("")).collect();
        lines.join("\n").trim().lines().for_each(|line| self.line(indent + 4, line));
    }

    /// Gives the items, and writes the title if there are any.
    fn section<'a>(&mut self, title: &str, items: &'a Json) -> &'a [Json] {
        if !list(items).is_empty() {
            self.0 += if self.0.is_empty() { "" } else { "\n" };
            self.line(0, title);
        }
        list(items)
    }

    fn reflected_type(&mut self, found: &Json) {
        self.entry(2, &format!("{}({})", text(&found["key"]), text(&found["parent"])), found);
        for field in list(&found["fields"]) {
            let note = if field["writable"] == true { "" } else { " (read-only)" };
            self.entry(
                4,
                &format!("{}: {}{note}", text(&field["name"]), text(&field["type"])),
                field,
            );
        }
        for method in list(&found["methods"]) {
            let note = if method["static"] == true { "static " } else { "" };
            self.entry(4, &format!("{note}{}", text(&method["signature"])), method);
        }
    }
}

pub(super) fn offers(report: &Json) -> String {
    let mut page = Page::default();
    for function in list(&report["functions"]) {
        page.entry(0, text(&function["signature"]), function);
    }
    for global in page.section("Global functions:", &report["globals"]) {
        page.entry(2, text(&global["signature"]), global);
    }
    for found in page.section("Types:", &report["types"]) {
        page.reflected_type(found);
    }
    for code in page.section("GPU code:", &report["device_code"]) {
        let targets: String =
            list(&code["architectures"]).iter().map(|name| format!(" {}", text(name))).collect();
        let kind = text(&code["kind"]);
        let format = text(&code["format"]);
        let size = &code["bytes"];
        page.line(2, &format!("{kind} {format}{targets}, {size} bytes"));
        list(&code["kernels"]).iter().for_each(|kernel| page.line(4, text(kernel)));
    }
    if page.0.is_empty() {
        page.line(0, "it exports no functions");
    }
    page.0
}

pub(super) fn verdict(report: &Json) -> String {
    let mut page = Page::default();
    let library = text(&report["library"]);
    let missing = list(&report["missing"]);
    if let ([only], false) = (missing, report["loaded"] == true)
        && only["kind"] == "other"
    {
        page.line(0, &format!("tenon: error: {}", text(&only["reason"])));
        return page.0;
    }
    page.line(
        0,
        &match (missing, report["loaded"] == true) {
            ([], _) => "It can run on this machine.".to_owned(),
            (_, true) => "It cannot run on this machine, which lacks:".to_owned(),
            (_, false) => {
                format!("tenon: error: {library} cannot be loaded on this machine, which lacks:")
            }
        },
    );
    for need in missing {
        let [kind, name, reason] = ["kind", "name", "reason"].map(|key| text(&need[key]));
        let kind = if kind == "other" { String::new() } else { format!("{kind} ") };
        page.line(2, &format!("{kind}{name}{}{reason}", if reason.is_empty() { "" } else { ": " }));
    }
    page.0
}
