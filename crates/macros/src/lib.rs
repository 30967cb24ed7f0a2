//! The `#[tenon::export]` attribute. It reads only names and docs; the compiler infers the types.
#![forbid(unsafe_code)]

use proc_macro::{Delimiter, Group, Spacing, TokenStream, TokenTree};

/// Leaves the function as it is, and adds its C symbols. The `tenon` crate has the documentation.
#[proc_macro_attribute]
pub fn export(options: TokenStream, item: TokenStream) -> TokenStream {
    let tokens: Vec<_> = item.clone().into_iter().collect();
    let source = match symbols(&options, &tokens) {
        Ok(source) => source,
        Err(why) => format!("compile_error!({why:?});"),
    };
    let added: TokenStream = source.parse().expect("the template is made of whole tokens");
    item.into_iter().chain(added).collect()
}

/// The source of a call of `__export_symbols`, for the function that `tokens` define.
fn symbols(options: &TokenStream, tokens: &[TokenTree]) -> Result<String, &'static str> {
    let signature = signature(options)?;
    let keyword = tokens.iter().position(|token| token.to_string() == "fn");
    let keyword = keyword.ok_or("#[tenon::export] goes on a function")?;
    let (attributes, definition) = tokens.split_at(keyword);

    let function = definition.get(1).ok_or("the function has no name")?.to_string();
    let name = function.trim_start_matches("r#");
    let parameters = definition.iter().find_map(|token| group(token, Delimiter::Parenthesis));
    let names = parameters.map(parameter_names).unwrap_or_default();
    let doc = doc(attributes);
    Ok(format!("::tenon::__export_symbols!({function}, {name:?}, &{names:?}{doc}{signature});"))
}

/// The function's doc comment, as an argument of `__export_symbols`.
fn doc(attributes: &[TokenTree]) -> String {
    let lines = attributes.iter().filter_map(doc_line);
    let pieces: String = lines.map(|line| format!("{line}, '\\n', ")).collect();
    if pieces.is_empty() { String::new() } else { format!(", doc: concat!({pieces})") }
}

/// The export's signature, as an argument of `__export_symbols`.
fn signature(options: &TokenStream) -> Result<String, &'static str> {
    let words: Vec<_> = options.clone().into_iter().map(|token| token.to_string()).collect();
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    match words.strip_suffix(&[","]).unwrap_or(&words) {
        [] => Ok(String::new()),
        [text] | ["signature", "=", text] => Ok(format!("; signature: {text}")),
        _ => Err("#[tenon::export] takes only a signature: #[tenon::export(\"x: float32[n]\")]"),
    }
}

fn group(token: &TokenTree, delimiter: Delimiter) -> Option<&Group> {
    match token {
        TokenTree::Group(group) if group.delimiter() == delimiter => Some(group),
        _ => None,
    }
}

/// The expression in `[doc = expression]`.
fn doc_line(token: &TokenTree) -> Option<String> {
    let mut inside = group(token, Delimiter::Bracket)?.stream().into_iter();
    if inside.next()?.to_string() != "doc" || inside.next()?.to_string() != "=" {
        return None;
    }
    Some(inside.collect::<TokenStream>().to_string())
}

/// The token before each colon that is not half of a `::`.
fn parameter_names(parameters: &Group) -> Vec<String> {
    let tokens: Vec<_> = parameters.stream().into_iter().collect();
    let is_colon = |token: &TokenTree| matches!(token, TokenTree::Punct(punct) if *punct == ':');
    let mut names = Vec::new();
    for window in tokens.windows(3) {
        let [name, TokenTree::Punct(punct), next] = window else { continue };
        let starts_path_separator = punct.spacing() == Spacing::Joint && is_colon(next);
        if *punct == ':' && !is_colon(name) && !starts_path_separator {
            names.push(name.to_string().trim_start_matches("r#").to_owned());
        }
    }
    names
}
