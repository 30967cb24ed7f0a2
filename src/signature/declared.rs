//! Declared functions, which check each call against a signature before they pass it on.

use super::check::{Fit, big_to_float};
use super::{Access, Literal, MAX_PARAMETERS, Parameter, Signature, Type};
use crate::abi::{TVMFFIAny, index};
use crate::error::{Error, Lossy, Result};
use crate::function::{Function, FunctionObj, Named, UNNAMED, arguments};
use crate::value::{Any, AnyView};
use smallvec::SmallVec;
use std::sync::Arc;

impl FunctionObj {
    /// The declared signature, also through a watcher. It takes no lock and allocates nothing.
    #[inline]
    pub(crate) fn signature(&self) -> Option<&Signature> {
        self.as_named()?.signature()
    }

    /// A new function that checks its calls against `text`. If this one is declared too, both
    /// signatures are checked. Errors use `alias` if the function has no name of its own.
    pub(crate) fn declare(&self, text: &[u8], alias: Option<&[u8]>) -> Result<Function> {
        let name = self.name().as_deref().or(alias).unwrap_or(UNNAMED).to_vec();
        let signature = Signature::parse(text).map_err(|why| why.within(Lossy(&name)))?;
        if let Some(older) = self.signature() {
            signature.require_agreement(older).map_err(|why| why.within(Lossy(&name)))?;
        }
        let signature = Arc::new(signature);
        let mut contract = self.contract();
        contract.signature = Some(signature.clone());
        let inner = self.to_owned();
        Ok(self.intercepted(contract, move |args| signature.call(&name, &inner, args)))
    }
}

impl Named {
    #[inline]
    pub(crate) fn signature(&self) -> Option<&Signature> {
        self.contract.signature.as_deref()?.downcast_ref()
    }
}

impl Signature {
    /// Streams see only the newest signature, so it must not hide a read or a write.
    fn require_agreement(&self, older: &Self) -> Result<()> {
        for (position, parameter) in self.parameters.iter().enumerate() {
            let old = older.access(position);
            let new = parameter.access;
            if old != new && old != Access::Any && !matches!(new, Access::InOut | Access::Any) {
                let name = &parameter.name;
                let old = old.name();
                let new = new.name();
                return Err(Error::value(format!("{name} is already declared {old}, not {new}")));
            }
        }
        Ok(())
    }

    /// Refuses what a call of the function `name` would refuse.
    pub(crate) fn verify(&self, name: &[u8], args: &[AnyView<'_>]) -> Result<()> {
        match self.check(args) {
            Ok(_) => Ok(()),
            Err(mismatch) => Err(self.refusal(name, args, mismatch)),
        }
    }

    #[inline(always)]
    fn call(&self, name: &[u8], function: &FunctionObj, args: &[AnyView<'_>]) -> Result<Any> {
        match self.check(args) {
            Ok(Fit::Exact) => function.call_unwatched(args),
            Ok(Fit::Incomplete) => self.call_completed(function, args),
            Err(_) if args.iter().any(is_rvalue) => self.call_borrowing(name, function, args),
            Err(found) => Err(self.refusal(name, args, found)),
        }
    }

    /// Calls with every default, and with each number as its parameter's type.
    #[inline(never)]
    fn call_completed(&self, function: &FunctionObj, args: &[AnyView<'_>]) -> Result<Any> {
        let mut completed = SmallVec::<[TVMFFIAny; MAX_PARAMETERS]>::new();
        for (position, parameter) in self.parameters.iter().enumerate() {
            completed.push(match args.get(position) {
                Some(arg) => parameter.convert(*arg).raw(),
                None => parameter.default.as_ref().unwrap_or(&Literal::None).raw(),
            });
        }
        // SAFETY: each value is an argument, a number, or a string that `self` keeps.
        let completed = unsafe { arguments(completed.as_ptr(), completed.len() as i64) }?;
        function.call_unwatched(completed)
    }

    /// Calls with each object that was offered by an rvalue reference borrowed instead.
    #[cold]
    fn call_borrowing(
        &self,
        name: &[u8],
        function: &FunctionObj,
        args: &[AnyView<'_>],
    ) -> Result<Any> {
        let offered: Vec<_> =
            args.iter().map(|arg| arg.normalized().filter(|_| is_rvalue(arg))).collect();
        let mut borrowed = args.to_vec();
        for (arg, offered) in borrowed.iter_mut().zip(&offered) {
            if let Some(object) = offered.as_ref().and_then(|value| value.as_object()) {
                *arg = object.into();
            }
        }
        self.verify(name, &borrowed)?;
        self.call_completed(function, &borrowed)
    }
}

fn is_rvalue(arg: &AnyView<'_>) -> bool {
    arg.type_index() == index::RVALUE_REF
}

impl Parameter {
    /// Converts a number that has passed this parameter's check to the parameter's type.
    #[inline]
    fn convert<'a>(&self, arg: AnyView<'a>) -> AnyView<'a> {
        match (&self.kind, arg.as_int()) {
            (Type::Int { .. }, Some(int)) => int.into(),
            (Type::Bool, Some(int)) => (int != 0).into(),
            (Type::Float, Some(int)) => (int as f64).into(),
            (Type::Float, None) if arg.type_index() == index::BIG_INT => {
                big_to_float(&arg).map_or(arg, AnyView::from)
            }
            _ => arg,
        }
    }
}

impl Literal {
    /// A string is borrowed from `self`.
    fn raw(&self) -> TVMFFIAny {
        match self {
            Self::None => AnyView::NONE.raw(),
            Self::Int(int) => AnyView::from(*int).raw(),
            Self::Float(float) => AnyView::from(*float).raw(),
            Self::Bool(flag) => AnyView::from(*flag).raw(),
            Self::Str(text) => {
                let address = AnyView::from(text.as_ptr() as i64);
                TVMFFIAny { type_index: index::RAW_STR, ..address.raw() }
            }
        }
    }
}
