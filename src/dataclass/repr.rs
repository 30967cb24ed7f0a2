//! Prints containers and reflected objects much as Python would.
#![forbid(unsafe_code)]

use super::repr_leaf::write_leaf;
use super::walk::{Child, Memo, Seen, Walk};
use crate::abi::{flag, index};
use crate::container::Items;
use crate::convert::{Str, Text};
use crate::error::{Error, Result, TryPush};
use crate::object::{Object, ObjectRef};
use crate::reflect::EnumBody;
use crate::types::Attribute;
use crate::value::{Any, Value};
use foldhash::HashMap;

pub(crate) static REPR: Attribute = Attribute::new("__ffi_repr__");

/// A shared object is printed in full each time, so a few hundred bytes of Arrays could otherwise
/// ask for more text than any machine holds.
const MAX_REPEATED: usize = 1 << 28;
/// Bounds the hooks' answers that are kept, since in a chain each one holds all the later ones.
const MAX_ANSWERS: usize = 1 << 24;

pub(crate) fn repr(value: &Any) -> Result<Text> {
    let shows_addresses = std::env::var_os("TVM_FFI_REPR_WITH_ADDR").is_some_and(|on| on == "1");
    let mut printer = Printer { shows_addresses, ..Printer::default() };
    printer.value(Child::given(value))?;
    Text::new(printer.out)
}

/// Where an object's text starts and ends in the output.
type Span = (usize, usize);

#[derive(Default)]
struct Printer {
    out: Vec<u8>,
    memo: Memo<Span, 1>,
    /// The objects that have a span in the memo, in the order that they got it.
    printed: Vec<ObjectRef>,
    /// What hooks have returned, by their object's address. Spans do not outlast a hook's callback,
    /// so without this the hook of a shared object would run once for every path to it.
    answers: HashMap<usize, (ObjectRef, Any)>,
    answers_size: usize,
    /// How many bytes were copied from earlier in the output.
    repeated: usize,
    shows_addresses: bool,
}

impl Walk<1> for Printer {
    type Answer = Span;

    fn memo(&mut self) -> &mut Memo<Span, 1> {
        &mut self.memo
    }

    fn again(&mut self, [object]: [&Object; 1], seen: Seen<Span>) -> Result<Span> {
        let start = self.out.len();
        if let Seen::Done((from, to)) = seen {
            self.count_repeated(to - from)?;
            self.out.try_reserve(to - from)?;
            self.out.extend_from_within(from..to);
        } else {
            self.write(b"...")?;
            self.address(object)?;
        }
        Ok((start, self.out.len()))
    }
}

impl Printer {
    fn write(&mut self, text: &[u8]) -> Result<()> {
        self.out.try_reserve(text.len())?;
        self.out.extend_from_slice(text);
        Ok(())
    }

    fn count_repeated(&mut self, size: usize) -> Result<()> {
        self.repeated += size;
        if self.repeated <= MAX_REPEATED {
            return Ok(());
        }
        let mebibytes = MAX_REPEATED >> 20;
        Err(Error::value(format!("the repr repeats more than {mebibytes} MiB of shared values")))
    }

    fn address(&mut self, object: &Object) -> Result<()> {
        if !self.shows_addresses {
            return Ok(());
        }
        self.write(format!("@{:p}", object.handle()).as_bytes())
    }

    fn value(&mut self, value: Child<'_>) -> Result<()> {
        if write_leaf(&mut self.out, &value)? {
            let tensor = value.as_object().filter(|object| object.type_index() == index::TENSOR);
            return tensor.map_or(Ok(()), |tensor| self.address(tensor));
        }
        let object = value.as_object().ok_or_else(|| value.unusable())?;
        self.enter([object], value.is_shared, |it| {
            let start = it.out.len();
            it.object(&value, object)?;
            it.printed.try_extend(value.is_shared.then(|| object.to_owned()))?;
            Ok((start, it.out.len()))
        })?;
        Ok(())
    }

    fn object(&mut self, value: &Value, object: &Object) -> Result<()> {
        if let Some(hook) = REPR.get(object.type_index()) {
            return self.hooked(hook, object);
        }
        let Some(items) = Items::of(value)? else { return self.record(object) };
        let holders = items.references();
        let child = |it: &mut Self, value: &Any| it.value(Child::held_by(holders, value));
        match &items {
            Items::Sequence(array) => {
                let brackets = match (object.type_index(), array.len()) {
                    (index::LIST, _) => ["[", "]"],
                    (_, 1) => ["(", ",)"],
                    _ => ["(", ")"],
                };
                self.list(brackets, array.items().iter(), child)?
            }
            Items::Table(pairs) => self.list(["{", "}"], pairs.iter(), |it, pair| {
                child(it, &pair.key)?;
                it.write(b": ")?;
                child(it, &pair.value)
            })?,
        }
        self.address(object)
    }

    fn hooked(&mut self, hook: &Value, object: &Object) -> Result<()> {
        let address = object.handle().addr();
        if let Some((_, text)) = self.answers.get(&address).cloned() {
            let text = text.cast::<Str>()?.0;
            self.count_repeated(text.len())?;
            return self.write(text);
        }
        let answer = self.call_hook(hook, [object], Self::for_hook)?;
        let text = answer.cast::<Str>()?.0;
        self.write(text)?;
        self.answers_size += text.len();
        if self.answers_size > MAX_ANSWERS {
            self.answers.clear();
            self.answers_size = text.len();
        }
        self.answers.try_reserve(1)?;
        self.answers.insert(address, (object.to_owned(), answer));
        Ok(())
    }

    fn record(&mut self, object: &Object) -> Result<()> {
        self.write(object.record()?.key())?;
        if let Some(entry) = object.downcast::<EnumBody>() {
            self.write(b".")?;
            self.write(entry.name.get().as_str().unwrap_or_default())?;
            return self.address(object);
        }
        self.address(object)?;
        let mut fields = object.fields()?.filter(|field| !field.has(flag::REPR_OFF)).peekable();
        if fields.peek().is_none() {
            return Ok(());
        }
        self.list(["(", ")"], fields, |it, field| {
            it.write(field.name())?;
            it.write(b"=")?;
            it.value(Child::of_field(&*field.get()?))
        })
    }

    fn list<T>(
        &mut self,
        [open, close]: [&str; 2],
        items: impl Iterator<Item = T>,
        print: impl Fn(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        self.write(open.as_bytes())?;
        for (at, item) in items.enumerate() {
            self.write(if at == 0 { b"" } else { b", " })?;
            print(self, item)?;
        }
        self.write(close.as_bytes())
    }

    /// Prints at the end of the output, and then takes that text away again for the hook to place.
    fn for_hook(&mut self, [value]: [Child<'_>; 1]) -> Result<Any> {
        let start = self.out.len();
        let printed = self.printed.len();
        let text = self.value(value).and_then(|()| Any::str(&self.out[start..]));
        self.out.truncate(start);
        self.printed.drain(printed..).for_each(|object| self.memo.forget([&object]));
        text
    }
}
