//! Prints the report for people.

use super::report::{DeviceCode, Report, TypeInfo};

#[derive(Default)]
struct Page(String);

impl Page {
    /// A library's text must not be able to drive the terminal, so control characters are escaped.
    fn line(&mut self, indent: usize, line: &str) {
        let line = line.trim_end();
        if !line.is_empty() {
            self.0 += &" ".repeat(indent);
        }
        for letter in line.chars() {
            if letter.is_control() && letter != '\t' {
                self.0.extend(letter.escape_default());
            } else {
                self.0.push(letter);
            }
        }
        self.0.push('\n');
    }

    /// A line, with its doc beneath it.
    fn item(&mut self, indent: usize, line: &str, doc: &str) {
        self.line(indent, line);
        for line in dedent(doc).trim().lines() {
            self.line(indent + 4, line);
        }
    }

    /// Writes the title if there are any items, and then each item.
    fn section<T>(&mut self, title: &str, items: &[T], write: impl Fn(&mut Self, &T)) {
        if items.is_empty() {
            return;
        }
        if !self.0.is_empty() {
            self.line(0, "");
        }
        self.line(0, title);
        for item in items {
            write(self, item);
        }
    }

    fn reflected_type(&mut self, info: &TypeInfo) {
        let parent = info.parent.as_deref().unwrap_or_default();
        self.item(2, &format!("{}({parent})", info.key), &info.doc);
        for field in &info.fields {
            let note = if field.writable { "" } else { " (read-only)" };
            self.item(4, &format!("{}: {}{note}", field.name, field.annotation), &field.doc);
        }
        for method in &info.methods {
            let note = if method.is_static { "static " } else { "" };
            self.item(4, &format!("{note}{}", method.function.signature), &method.function.doc);
        }
    }

    fn device_code(&mut self, code: &DeviceCode) {
        let DeviceCode { kind, format, bytes, .. } = code;
        let targets: String = code.architectures.iter().map(|name| format!(" {name}")).collect();
        self.line(2, &format!("{kind} {format}{targets}, {bytes} bytes"));
        for kernel in &code.kernels {
            self.line(4, kernel);
        }
    }
}

/// Removes the indentation that all lines share.
fn dedent(text: &str) -> String {
    let written = text.lines().filter(|line| !line.trim().is_empty());
    let margin = written.map(|line| line.len() - line.trim_ascii_start().len()).min().unwrap_or(0);
    let lines: Vec<_> = text.lines().map(|line| line.get(margin..).unwrap_or("")).collect();
    lines.join("\n")
}

/// What the library has, for standard output.
pub(super) fn offers(report: &Report) -> String {
    let mut page = Page::default();
    for export in &report.functions {
        page.item(0, &export.function.signature, &export.function.doc);
    }
    page.section("Global functions:", &report.globals, |page, global| {
        page.item(2, &global.signature, &global.doc);
    });
    page.section("Types:", &report.types, Page::reflected_type);
    page.section("GPU code:", &report.device_code, Page::device_code);
    if page.0.is_empty() {
        page.line(0, "it exports no functions");
    }
    page.0
}

/// Whether the library can run here, for standard error.
pub(super) fn verdict(report: &Report) -> String {
    let mut page = Page::default();
    match &report.missing[..] {
        [] => page.line(0, "It can run on this machine."),
        _ if report.loaded => page.line(0, "It cannot run on this machine, which lacks:"),
        [only] if only.kind == "other" => {
            page.line(0, &format!("tenon: error: {}", only.reason));
            return page.0;
        }
        _ => {
            let library = &report.library;
            let line =
                format!("tenon: error: {library} cannot be loaded on this machine, which lacks:");
            page.line(0, &line);
        }
    }
    for missing in &report.missing {
        let mut line = match missing.kind {
            "other" => missing.name.clone(),
            kind => format!("{kind} {}", missing.name),
        };
        if !missing.reason.is_empty() {
            line += &format!(": {}", missing.reason);
        }
        page.line(2, &line);
    }
    page.0
}
