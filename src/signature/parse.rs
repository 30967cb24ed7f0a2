//! Reads a signature, by recursive descent.
//!
//! ```text
//! signature = [device {"|" device} ":"] [parameter {"," parameter} [","]]
//! parameter = ["out" | "inout" | "scratch"] name ":" type ["=" literal]
//! type      = "int" | "float" | "bool" | "str" | "any" | tensor
//! tensor    = (dtypes | capital ["=" dtypes]) "[" ["..."] axes "]" {layout}
//! axis      = "_" | number | name [("*" | "/" | "+" | "-") number] | number ("*" | "+") name
//! layout    = "rows" | "strided" | "align" "(" number ")" | "host"
//! ```
#![forbid(unsafe_code)]

use super::devices::DeviceKind;
use super::print::dtype_name;
use super::tokens::{Tokens, is_name};
use super::{
    Access, Axis, DTYPE_VARIABLES, Formula, Literal, MAX_PARAMETERS, MAX_SIZE_NAMES, Parameter,
    Signature, Strides, TensorType, Type,
};
use crate::abi::DLDataType;
use crate::abi::DLDataTypeCode::*;
use crate::dtype;
use crate::error::{Error, Result};
use std::ffi::CString;

const MAX_LENGTH: usize = 8192;
const MAX_ALIGNMENT: i64 = 4096;

struct Parser<'a> {
    tokens: Tokens<'a>,
    parameters: Vec<Parameter>,
    size_names: Vec<&'a str>,
    /// What each capital letter has been limited to.
    allowed_dtypes: [Vec<DLDataType>; DTYPE_VARIABLES],
}

impl Signature {
    pub(crate) fn parse(text: &[u8]) -> Result<Self> {
        if text.len() > MAX_LENGTH {
            return Err(Error::value(format!("bad signature: it is over {MAX_LENGTH} bytes long")));
        }
        let text = str::from_utf8(text)
            .map_err(|why| Error::value(format!("bad signature: it is not text: {why}")))?;
        let parser = Parser {
            tokens: Tokens::new(text),
            parameters: Vec::new(),
            size_names: Vec::new(),
            allowed_dtypes: Default::default(),
        };
        parser.signature()
    }
}

fn access_named(word: &str) -> Option<Access> {
    match word {
        "out" => Some(Access::Out),
        "inout" => Some(Access::InOut),
        "scratch" => Some(Access::Scratch),
        _ => None,
    }
}

/// Stricter than `dtype::parse`, which guesses a missing width, and takes `float23`.
fn dtype_named(word: &str) -> Option<DLDataType> {
    let has_width =
        matches!(word, "bool" | "handle") || word.contains(|it: char| it.is_ascii_digit());
    let dtype = dtype::parse(word.as_bytes()).ok().filter(|_| has_width)?;
    // Some, such as `handle8`, are printed as another dtype, so no message could name them.
    if dtype::parse(dtype_name(dtype).as_bytes()).ok()? != dtype {
        return None;
    }
    let widths: &[u8] = match dtype.code {
        code if code == kDLInt as u8 || code == kDLUInt as u8 => &[1, 2, 4, 8, 16, 32, 64, 128],
        code if code == kDLFloat as u8 => &[16, 32, 64, 128],
        code if code == kDLBfloat as u8 => &[16],
        code if code == kDLComplex as u8 => &[32, 64, 128],
        _ => return Some(dtype),
    };
    widths.contains(&dtype.bits).then_some(dtype)
}

impl<'a> Parser<'a> {
    fn signature(mut self) -> Result<Signature> {
        let devices = self.devices()?;
        while !self.tokens.peek().is_empty() {
            self.parameter()?;
            if !self.tokens.peek().is_empty() {
                self.tokens.expect(",")?;
            }
        }
        self.link_sizes()?;
        for parameter in &mut self.parameters {
            if let Type::Tensor(tensor) = &mut parameter.kind
                && let Some(variable) = tensor.dtype_variable
            {
                tensor.dtypes = self.allowed_dtypes[usize::from(variable)].clone();
            }
        }
        let size_names = self.size_names.into_iter().map(String::from).collect();
        Ok(Signature { devices, parameters: self.parameters, size_names })
    }

    /// Whether the text starts with devices, known or not, and not with a parameter.
    fn starts_with_devices(&self) -> bool {
        let mut ahead = self.tokens;
        let [first, second, third, fourth] = std::array::from_fn(|_| ahead.take());
        let parameter_follows = fourth == ":" || access_named(third).is_some();
        match second {
            "|" => true,
            ":" => DeviceKind::named(first).is_some() || parameter_follows,
            _ => false,
        }
    }

    fn devices(&mut self) -> Result<Vec<DeviceKind>> {
        let mut devices = Vec::new();
        if !self.starts_with_devices() {
            return Ok(devices);
        }
        loop {
            let word = self.tokens.take();
            let unknown = || self.tokens.expected(word, "a device (cpu, cuda, rocm or ascend)");
            devices.push(DeviceKind::named(word).ok_or_else(unknown)?);
            if !self.tokens.accept("|") {
                self.tokens.expect(":")?;
                return Ok(devices);
            }
        }
    }

    fn parameter(&mut self) -> Result<()> {
        let first = self.tokens.take();
        let stated_access = access_named(first);
        if stated_access.is_some() && self.tokens.peek() == ":" {
            let why = format_args!("`{first}` is an access, and a name must follow: `{first} y:`");
            return Err(self.tokens.refuse(first, why));
        }
        let name = if stated_access.is_some() { self.tokens.take() } else { first };
        self.check_new_name(name)?;
        if is_name(self.tokens.peek()) && stated_access.is_none() {
            let why = format_args!("`{name}` is no access (out, inout or scratch), or lacks a `:`");
            return Err(self.tokens.refuse(name, why));
        }
        self.tokens.expect(":")?;
        let kind = self.kind()?;
        let access = match (&kind, stated_access) {
            (Type::Tensor(_), Some(access)) => access,
            (_, Some(_)) => {
                return Err(self.tokens.refuse(first, format_args!("`{first}` is for tensors")));
            }
            (Type::Any, None) => Access::Any,
            (_, None) => Access::Read,
        };
        let default = if self.tokens.accept("=") { Some(self.literal(&kind)?) } else { None };
        self.parameters.push(Parameter { name: name.into(), access, kind, default });
        Ok(())
    }

    fn check_new_name(&self, name: &'a str) -> Result<()> {
        if !is_name(name) {
            return Err(self.tokens.expected(name, "a parameter's name"));
        }
        if self.parameters.iter().any(|known| known.name == name) {
            let why = format_args!("two parameters are named `{name}`");
            return Err(self.tokens.refuse(name, why));
        }
        if self.parameters.len() == MAX_PARAMETERS {
            let why = format_args!("there may be at most {MAX_PARAMETERS} parameters");
            return Err(self.tokens.refuse(name, why));
        }
        Ok(())
    }

    fn kind(&mut self) -> Result<Type> {
        let mut ahead = self.tokens;
        let word = ahead.take();
        let scalar = match word {
            _ if matches!(ahead.peek(), "[" | "|") => None,
            "int" => Some(Type::Int { size: None }),
            "float" => Some(Type::Float),
            "bool" => Some(Type::Bool),
            "str" => Some(Type::Str),
            "any" => Some(Type::Any),
            _ if word.len() == 1 || dtype_named(word).is_some() => None,
            _ => return Err(self.tokens.expected(word, "int, float, bool, str, any or a dtype")),
        };
        let Some(scalar) = scalar else { return self.tensor().map(Type::Tensor) };
        self.tokens = ahead;
        Ok(scalar)
    }

    fn tensor(&mut self) -> Result<TensorType> {
        let dtype_variable = self.dtype_variable()?;
        let dtypes = if dtype_variable.is_some() { Vec::new() } else { self.dtypes()? };
        let mut tensor = TensorType {
            dtype_variable,
            dtypes,
            has_leading_axes: false,
            axes: Vec::new(),
            strides: Strides::Contiguous,
            alignment: None,
            is_on_host: false,
        };
        self.axes(&mut tensor)?;
        while is_name(self.tokens.peek()) {
            self.layout(&mut tensor)?;
        }
        Ok(tensor)
    }

    fn dtype_variable(&mut self) -> Result<Option<u8>> {
        let word = self.tokens.peek();
        let &[letter @ b'A'..=b'Z'] = word.as_bytes() else { return Ok(None) };
        let variable = letter - b'A';
        self.tokens.take();
        if self.tokens.accept("=") {
            if !self.allowed_dtypes[usize::from(variable)].is_empty() {
                return Err(self.tokens.refuse(word, format_args!("`{word}` is limited twice")));
            }
            self.allowed_dtypes[usize::from(variable)] = self.dtypes()?;
        }
        Ok(Some(variable))
    }

    fn dtypes(&mut self) -> Result<Vec<DLDataType>> {
        let mut dtypes = Vec::new();
        loop {
            let word = self.tokens.take();
            let unknown = || self.tokens.expected(word, "a dtype, such as float32");
            dtypes.push(dtype_named(word).ok_or_else(unknown)?);
            if !self.tokens.accept("|") {
                return Ok(dtypes);
            }
        }
    }

    fn axes(&mut self, tensor: &mut TensorType) -> Result<()> {
        self.tokens.expect("[")?;
        while !self.tokens.accept("]") {
            let token = self.tokens.peek();
            if !self.tokens.accept("...") {
                tensor.axes.push(self.axis()?);
            } else if tensor.axes.is_empty() && !tensor.has_leading_axes {
                tensor.has_leading_axes = true;
            } else {
                return Err(self.tokens.refuse(token, "`...` must be the first axis"));
            }
            if !self.tokens.accept(",") && self.tokens.peek() != "]" {
                return Err(self.tokens.expected(self.tokens.peek(), "`,` or `]`"));
            }
        }
        Ok(())
    }

    fn axis(&mut self) -> Result<Axis> {
        if self.tokens.accept("_") {
            return Ok(Axis::Any);
        }
        if is_name(self.tokens.peek()) {
            let size = self.size_name()?;
            let formula = match self.tokens.peek() {
                operator @ ("*" | "/" | "+" | "-") => {
                    self.tokens.take();
                    let token = self.tokens.peek();
                    let constant = self.number("a number")?;
                    self.formula(operator, constant, token)?
                }
                _ => Formula::Same,
            };
            return Ok(Axis::Named(size, formula));
        }
        let token = self.tokens.peek();
        let constant = self.number("an axis")?;
        let operator @ ("*" | "+") = self.tokens.peek() else { return Ok(Axis::Fixed(constant)) };
        self.tokens.take();
        let formula = self.formula(operator, constant, token)?;
        Ok(Axis::Named(self.size_name()?, formula))
    }

    fn formula(&self, operator: &str, constant: i64, token: &'a str) -> Result<Formula> {
        match operator {
            _ if constant == 0 => Err(self.tokens.expected(token, "a number above 0")),
            "*" => Ok(Formula::Times(constant)),
            "/" => Ok(Formula::Over(constant)),
            "+" => Ok(Formula::Plus(constant)),
            _ => Ok(Formula::Plus(-constant)),
        }
    }

    fn number(&mut self, what: &str) -> Result<i64> {
        let token = self.tokens.take();
        token.parse().map_err(|_| self.tokens.expected(token, what))
    }

    fn size_name(&mut self) -> Result<u8> {
        let name = self.tokens.take();
        if !is_name(name) || name == "_" {
            return Err(self.tokens.expected(name, "the name of a size"));
        }
        if let Some(known) = self.size_names.iter().position(|&known| known == name) {
            return Ok(known as u8);
        }
        if self.size_names.len() == MAX_SIZE_NAMES {
            let why = format_args!("there may be at most {MAX_SIZE_NAMES} names of sizes");
            return Err(self.tokens.refuse(name, why));
        }
        self.size_names.push(name);
        Ok(self.size_names.len() as u8 - 1)
    }

    fn layout(&mut self, tensor: &mut TensorType) -> Result<()> {
        let word = self.tokens.take();
        match word {
            "rows" if tensor.strides == Strides::Contiguous => tensor.strides = Strides::Rows,
            "strided" if tensor.strides == Strides::Contiguous => tensor.strides = Strides::Any,
            "align" if tensor.alignment.is_none() => tensor.alignment = Some(self.alignment()?),
            "host" if !tensor.is_on_host => tensor.is_on_host = true,
            "rows" | "strided" | "align" | "host" => {
                let why = format_args!("`{word}` repeats or contradicts an earlier word");
                return Err(self.tokens.refuse(word, why));
            }
            _ => return Err(self.tokens.expected(word, "`,`, rows, strided, align(N) or host")),
        }
        Ok(())
    }

    fn alignment(&mut self) -> Result<u32> {
        self.tokens.expect("(")?;
        let token = self.tokens.peek();
        let bytes = self.number("a number of bytes")?;
        if bytes > MAX_ALIGNMENT || bytes.count_ones() != 1 {
            let what = format_args!("a power of two up to {MAX_ALIGNMENT}");
            return Err(self.tokens.expected(token, what));
        }
        self.tokens.expect(")")?;
        Ok(bytes as u32)
    }

    fn literal(&mut self, kind: &Type) -> Result<Literal> {
        let sign = if self.tokens.accept("-") { "-" } else { "" };
        let token = self.tokens.take();
        let text = format!("{sign}{token}");
        let int = || text.parse().ok().map(Literal::Int);
        let float = || text.parse().ok().filter(|it: &f64| !it.is_nan()).map(Literal::Float);
        let boolean = || match &*text {
            "true" | "True" => Some(Literal::Bool(true)),
            "false" | "False" => Some(Literal::Bool(false)),
            _ => None,
        };
        let string = || {
            let unquote = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
            CString::new(unquote('"').or(unquote('\''))?).ok().map(Literal::Str)
        };
        let (literal, what) = match kind {
            _ if text == "None" => return Ok(Literal::None),
            Type::Int { .. } => (int(), "an int of 64 bits or None"),
            Type::Float => (float(), "a float or None"),
            Type::Bool => (boolean(), "true, false or None"),
            Type::Str => (string(), "a quoted string or None"),
            Type::Any => (int().or_else(float).or_else(boolean).or_else(string), "a constant"),
            Type::Tensor(_) => (None, "None"),
        };
        literal.ok_or_else(|| self.tokens.expected(token, what))
    }

    /// Ties each size to the parameter of its name, if there is one.
    fn link_sizes(&mut self) -> Result<()> {
        for (position, &name) in self.size_names.iter().enumerate() {
            let parameter = self.parameters.iter_mut().find(|parameter| parameter.name == name);
            match parameter.map(|parameter| &mut parameter.kind) {
                None => {}
                Some(Type::Int { size }) => *size = Some(position as u8),
                Some(_) => {
                    let why = format_args!("`{name}` is a size, and a parameter that is no int");
                    return Err(self.tokens.refuse(name, why));
                }
            }
        }
        Ok(())
    }
}
