//! Prints containers and reflected objects much as Python would.
#![forbid(unsafe_code)]

use super::repr_leaf::write_leaf;
use super::walk::{Child, Memo, Seen, Walk};
use crate::abi::{flag, index};
use crate::container::Items;
use crate::convert::{Str, Text};
use crate::error::{Error, Result, TryPush, TryPut};
use crate::object::{Object, ObjectRef};
use crate::reflect::EnumBody;
use crate::types::Attribute;
use crate::value::{Any, Value};
use foldhash::HashMap;

pub(crate) static REPR: Attribute = Attribute::new("__ffi_repr__");

/// A shared object is printed in full each time, so a few hundred bytes of Arrays could otherwise
/// ask for more text than any machine holds.
const MAX_REPEATED: usize = 1 << 28;
/// Bounds the cache of hooks' texts, since in a chain of objects each text holds all the later
/// ones.
const MAX_HOOK_TEXTS: usize = 1 << 24;

pub(crate) fn repr(value: &Any) -> Result<Text> {
    let shows_addresses = std::env::var_os("TVM_FFI_REPR_WITH_ADDR").is_some_and(|on| on == "1");
    let mut printer = Printer { shows_addresses, ..Printer::default() };
    printer.value(Child::given(value))?;
    Text::new(printer.out)
}

/// Where an object's text is in the output.
#[derive(Clone, Copy, Default)]
struct Span {
    start: usize,
    end: usize,
}

#[derive(Default)]
struct Printer {
    out: Vec<u8>,
    memo: Memo<Span, 1>,
    /// The objects that have a span in the memo, in the order that they got it.
    printed: Vec<ObjectRef>,
    /// What hooks have returned, by their object's address. Spans do not outlast a hook's callback,
    /// so without this the hook of a shared object would run once for every path to it.
    hook_texts: HashMap<usize, (ObjectRef, Any)>,
    hook_texts_size: usize,
    /// How many bytes were copied from earlier in the output.
    repeated: usize,
    shows_addresses: bool,
}

impl Walk<1> for Printer {
    type Answer = Span;

    fn memo(&mut self) -> &mut Memo<Span, 1> {
        &mut self.memo
    }

    fn revisit(&mut self, [object]: [&Object; 1], seen: Seen<Span>) -> Result<Span> {
        let start = self.out.len();
        if let Seen::Done(earlier) = seen {
            let earlier = earlier.start..earlier.end;
            self.count_repeated(earlier.len())?;
            self.out.try_reserve(earlier.len())?;
            self.out.extend_from_within(earlier);
        } else {
            self.write(b"...")?;
            self.address(object)?;
        }
        Ok(Span { start, end: self.out.len() })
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
            return match value.as_object() {
                Some(object) if object.type_index() == index::TENSOR => self.address(object),
                _ => Ok(()),
            };
        }
        let object = value.as_object().ok_or_else(|| value.unusable())?;
        self.enter([object], value.is_shared, |printer| {
            let start = printer.out.len();
            printer.object(&value, object)?;
            if value.is_shared {
                printer.printed.try_push(object.to_owned())?;
            }
            Ok(Span { start, end: printer.out.len() })
        })?;
        Ok(())
    }

    fn object(&mut self, value: &Value, object: &Object) -> Result<()> {
        if let Some(hook) = REPR.get(object.type_index()) {
            return self.with_hook(hook, object);
        }
        let Some(items) = Items::of(value)? else { return self.record(object) };
        let holders = items.references();
        let child = |printer: &mut Self, value: &Any| printer.value(Child::held_by(holders, value));
        match &items {
            Items::Sequence(array) => {
                let brackets = match (object.type_index(), array.len()) {
                    (index::LIST, _) => ["[", "]"],
                    (_, 1) => ["(", ",)"],
                    _ => ["(", ")"],
                };
                self.list(brackets, array.items().iter(), child)?
            }
            Items::Table(pairs) => self.list(["{", "}"], pairs.iter(), |printer, pair| {
                child(printer, &pair.key)?;
                printer.write(b": ")?;
                child(printer, &pair.value)
            })?,
        }
        self.address(object)
    }

    fn with_hook(&mut self, hook: &Value, object: &Object) -> Result<()> {
        let address = object.handle().addr();
        if let Some((_, text)) = self.hook_texts.get(&address).cloned() {
            let text = text.cast::<Str>()?.0;
            self.count_repeated(text.len())?;
            return self.write(text);
        }
        let answer = self.call_hook(hook, [object], Self::for_hook)?;
        let text = answer.cast::<Str>()?.0;
        self.write(text)?;
        self.hook_texts_size += text.len();
        if self.hook_texts_size > MAX_HOOK_TEXTS {
            self.hook_texts.clear();
            self.hook_texts_size = text.len();
        }
        self.hook_texts.try_put(address, (object.to_owned(), answer))?;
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
        self.list(["(", ")"], fields, |printer, field| {
            printer.write(field.name())?;
            printer.write(b"=")?;
            printer.value(Child::of_field(&*field.get()?))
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
            if at > 0 {
                self.write(b", ")?;
            }
            print(self, item)?;
        }
        self.write(close.as_bytes())
    }

    /// The callback that a hook is given. It prints a value at the end of the output, and then
    /// moves that text into its result.
    fn for_hook(&mut self, [value]: [Child<'_>; 1]) -> Result<Any> {
        let start = self.out.len();
        let printed = self.printed.len();
        let text = self.value(value).and_then(|()| Any::str(&self.out[start..]));
        self.out.truncate(start);
        for object in self.printed.drain(printed..) {
            self.memo.forget([&object]);
        }
        text
    }
}
