//! What to show of a call, as the user writes it: `arg2:str`, `arg1@16:u32`, or for a dump, `arg3:8k`.

use std::{str::FromStr, sync::Arc};

use waitscope_capture::functions::{Amount, Origin, Read};
use waitscope_model::{CallValue, FunctionPattern};

/// A register, then any fields that it leads through, then a number that is added.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub(super) text: Arc<str>,
    pub(super) origin: Origin,
    pub(super) fields: Vec<i64>,
    pub(super) added: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Hex,
    /// With the size in bytes.
    Signed(u32),
    Unsigned(u32),
    Text,
}

const FORMATS: [(&str, Format); 12] = [
    ("hex", Format::Hex),
    ("int", Format::Signed(4)),
    ("long", Format::Signed(8)),
    ("str", Format::Text),
    ("i8", Format::Signed(1)),
    ("i16", Format::Signed(2)),
    ("i32", Format::Signed(4)),
    ("i64", Format::Signed(8)),
    ("u8", Format::Unsigned(1)),
    ("u16", Format::Unsigned(2)),
    ("u32", Format::Unsigned(4)),
    ("u64", Format::Unsigned(8)),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shown(pub(super) Place, pub(super) Format);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dumped(pub(super) Place, pub(super) Amount);

/// `[FUNCTION=]ITEM,ITEM…`. Without a function, it is for all that were named.
#[derive(Clone, Debug)]
pub struct ForFunctions<T> {
    pub functions: Option<FunctionPattern>,
    pub items: Vec<T>,
}

impl<T: FromStr<Err = String>> FromStr for ForFunctions<T> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (functions, items) =
            text.rsplit_once('=').map_or((None, text), |(name, rest)| (Some(name), rest));
        let items = items.split(',').map(|item| item.trim().parse()).collect::<Result<_, _>>()?;
        Ok(Self { functions: functions.map(FunctionPattern::new), items })
    }
}

fn number(text: &str) -> Option<i64> {
    let number = text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| u32::from_str_radix(hex, 16));
    number.ok().map(i64::from)
}

fn origin(text: &str) -> Option<Origin> {
    match text.as_bytes() {
        b"ret" => Some(Origin::Result),
        [b'a', b'r', b'g', digit @ b'1'..=b'6'] => Some(Origin::Argument(digit - b'1')),
        _ => None,
    }
}

impl Place {
    pub(super) fn of(origin: Origin) -> Self {
        let text =
            if let Origin::Argument(at) = origin { format!("arg{}", at + 1) } else { "ret".to_owned() };
        Self { text: text.into(), origin, fields: Vec::new(), added: 0 }
    }

    fn parse(text: &str) -> Result<Self, String> {
        const SIGNS: [char; 3] = ['@', '+', '-'];
        let wrong = || {
            format!(
                "\"{text}\" is no place. Give arg1 to arg6 or ret, then @N for the field at offset N, or +N or -N to add"
            )
        };
        let mut words = text.split(SIGNS);
        let mut place =
            Self { text: text.into(), ..Self::of(words.next().and_then(origin).ok_or_else(wrong)?) };
        for (sign, word) in text.matches(SIGNS).zip(words) {
            place.added += number(word).ok_or_else(wrong)? * if sign == "-" { -1 } else { 1 };
            if sign == "@" {
                place.fields.push(std::mem::take(&mut place.added));
            }
        }
        if place.fields.len() > Read::MOST_HOPS {
            return Err(format!("\"{text}\" leads through more than {} fields", Read::MOST_HOPS));
        }
        Ok(place)
    }

    /// Of the memory that it points to.
    fn read(&self, amount: Amount) -> Read {
        Read {
            origin: self.origin,
            hops: self.fields.clone(),
            offset: self.added,
            amount,
            is_repeated: false,
        }
    }
}

impl FromStr for Shown {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (place, format) = text.split_once(':').unwrap_or((text, "hex"));
        let known = FORMATS.iter().find(|(name, _)| *name == format);
        let wrong =
            || format!("\"{format}\" is no format. Choose from: {}", FORMATS.map(|it| it.0).join(", "));
        Ok(Self(Place::parse(place)?, known.ok_or_else(wrong)?.1))
    }
}

impl Shown {
    /// `None` if its register is enough.
    pub(super) fn read(&self) -> Option<Read> {
        let bytes = match self.1 {
            Format::Text => return Some(self.0.read(Amount::Text)),
            Format::Hex => 8,
            Format::Signed(bytes) | Format::Unsigned(bytes) => bytes,
        };
        let (&offset, hops) = self.0.fields.split_last()?;
        Some(Read { hops: hops.to_vec(), offset, ..self.0.read(Amount::Bytes(bytes)) })
    }

    /// Takes its register, and what was read for it.
    pub(super) fn value(&self, register: u64, memory: Option<&[u8]>) -> CallValue {
        let number = match (self.1, memory) {
            (Format::Text, Some(text)) => {
                let bytes = text[..text.len().min(Read::MOST_TEXT)].to_vec();
                return CallValue::Text { bytes, is_cut: text.len() > Read::MOST_TEXT };
            }
            (Format::Text, None) if register == 0 => return CallValue::Hex(0),
            (Format::Text, None) => return CallValue::Unreadable,
            _ if self.0.fields.is_empty() => register,
            (_, Some(bytes)) => bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)),
            (_, None) => return CallValue::Unreadable,
        };
        let (number, spare) = (number.wrapping_add_signed(self.0.added), |bytes| 64 - 8 * bytes);
        match self.1 {
            Format::Signed(bytes) => {
                CallValue::Signed((number << spare(bytes)).cast_signed() >> spare(bytes))
            }
            Format::Unsigned(bytes) => CallValue::Unsigned(number << spare(bytes) >> spare(bytes)),
            _ => CallValue::Hex(number),
        }
    }
}

impl FromStr for Dumped {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (place, size) =
            text.split_once(':').ok_or(format!("give its size too, as in {text}:8k or {text}:arg3"))?;
        let (place, lowercase) = (Place::parse(place)?, size.to_lowercase());
        let kibibytes = ["k", "kb", "kib"].iter().find_map(|unit| lowercase.strip_suffix(unit));
        let bytes = kibibytes.map_or_else(|| number(size), |it| Some(number(it)? << 10));
        match (origin(size), place.origin, bytes) {
            (Some(Origin::Argument(at)), Origin::Argument(_), _) => Ok(Self(place, Amount::InArgument(at))),
            (Some(Origin::Argument(_)), ..) => {
                Err("the arguments are gone by the return, so give ret a size in bytes".to_owned())
            }
            (.., Some(bytes @ 1..)) if bytes <= Read::MOST_BYTES.into() => {
                Ok(Self(place, Amount::Bytes(bytes as u32)))
            }
            _ => Err(format!(
                "\"{size}\" is no size. Give 1 to {}k bytes, or the argument that holds it",
                Read::MOST_BYTES >> 10
            )),
        }
    }
}

impl Dumped {
    pub(super) fn read(&self) -> Read {
        Read { is_repeated: self.0.origin != Origin::Result, ..self.0.read(self.1) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_read_at_its_last_field_and_a_text_behind_it() {
        let read =
            |text: &str| text.parse::<Shown>().unwrap().read().map(|it| (it.hops, it.offset, it.amount));
        assert_eq!(read("arg1+8:int"), None);
        assert_eq!(read("arg2-4@0x10@6:u16"), Some((vec![12], 6, Amount::Bytes(2))));
        assert_eq!(read("ret@8+1:str"), Some((vec![8], 1, Amount::Text)));
    }

    #[test]
    fn mistakes_are_refused() {
        for text in ["", "arg0", "arg7", "arg1@", "arg1:float", "arg1@1@1@1@1", "rdi"] {
            assert!(text.parse::<Shown>().is_err(), "{text}");
        }
        for text in ["arg1", "arg1:0", "arg1:65k", "ret:arg2", "arg1:ret"] {
            assert!(text.parse::<Dumped>().is_err(), "{text}");
        }
    }
}
