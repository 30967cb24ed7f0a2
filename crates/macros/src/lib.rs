//! The `#[tenon::export]` attribute. It reads only names and docs; the compiler infers the types.
#![forbid(unsafe_code)]

use proc_macro::{Delimiter, Group, Spacing, TokenStream, TokenTree};

#[proc_macro_attribute]
pub fn export(options: TokenStream, item: TokenStream) -> TokenStream {
    let tokens: Vec<_> = item.clone().into_iter().collect();
    let added =
        symbols(&options, &tokens).unwrap_or_else(|why| format!("compile_error!({why:?});"));
    let added: TokenStream = added.parse().expect("the template is made of whole tokens");
    item.into_iter().chain(added).collect()
}

fn symbols(options: &TokenStream, tokens: &[TokenTree]) -> Result<String, &'static str> {
    let signature = signature(options)?;
    let keyword = tokens.iter().position(|token| token.to_string() == "fn");
    let (before, after) = tokens.split_at(keyword.ok_or("#[tenon::export] goes on a function")?);
    let parameters = after.iter().find_map(|token| group(token, Delimiter::Parenthesis));
    let names = parameters.map(parameter_names).unwrap_or_default();
    let doc: String = before.iter().filter_map(doc_line).map(|line| line + ", '\\n', ").collect();
    let function = after.get(1).ok_or("the function has no name")?.to_string();
    let name = function.trim_start_matches("r#");
    let doc = if doc.is_empty() { doc } else { format!(", doc: concat!({doc})") };
    Ok(format!("::tenon::__export_symbols!({function}, {name:?}, &{names:?}{doc}{signature});"))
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
    let is_doc = inside.next()?.to_string() == "doc" && inside.next()?.to_string() == "=";
    is_doc.then(|| inside.collect::<TokenStream>().to_string())
}

/// What stands before each colon that is not half of a `::`.
fn parameter_names(parameters: &Group) -> Vec<String> {
    let tokens: Vec<_> = parameters.stream().into_iter().collect();
    let is_colon = |at: usize| matches!(tokens.get(at), Some(TokenTree::Punct(p)) if *p == ':');
    let is_joint = |at| matches!(&tokens[at], TokenTree::Punct(p) if p.spacing() == Spacing::Joint);
    (1..tokens.len())
        .filter(|&at| is_colon(at) && !is_colon(at - 1) && !(is_joint(at) && is_colon(at + 1)))
        .map(|at| tokens[at - 1].to_string().trim_start_matches("r#").to_owned())
        .collect()
}
