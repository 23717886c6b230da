//! The operators and functions. Each pays for its work before it does it.

use std::cmp::Ordering;

use cel::common::ast::operators as op;

use super::{Fault, Meter, Value};

/// Takes exactly as many arguments as [`find`] was told, a method's receiver first.
pub(super) type Function = fn(&[Value], &mut Meter) -> Result<Value, Fault>;

pub(super) fn find(name: &str, arguments: usize) -> Option<Function> {
    let function: Function = match (name, arguments) {
        (op::ADD, 2) => add,
        (op::SUBSTRACT, 2) => |it, _| checked(it[0].int()?.checked_sub(it[1].int()?)),
        (op::MULTIPLY, 2) => |it, _| checked(it[0].int()?.checked_mul(it[1].int()?)),
        (op::DIVIDE, 2) => |it, _| checked(it[0].int()?.checked_div(it[1].int()?)),
        (op::MODULO, 2) => |it, _| checked(it[0].int()?.checked_rem(it[1].int()?)),
        (op::NEGATE, 1) => |it, _| checked(it[0].int()?.checked_neg()),
        (op::LOGICAL_NOT, 1) => |it, _| Ok(Value::Bool(!it[0].truth()?)),
        (op::EQUALS, 2) => |it, meter| Ok(Value::Bool(it[0].equals(&it[1], meter)?)),
        (op::NOT_EQUALS, 2) => |it, meter| Ok(Value::Bool(!it[0].equals(&it[1], meter)?)),
        (op::LESS, 2) => |it, meter| compare(it, meter, Ordering::is_lt),
        (op::LESS_EQUALS, 2) => |it, meter| compare(it, meter, Ordering::is_le),
        (op::GREATER, 2) => |it, meter| compare(it, meter, Ordering::is_gt),
        (op::GREATER_EQUALS, 2) => |it, meter| compare(it, meter, Ordering::is_ge),
        (op::IN, 2) => is_in,
        (op::INDEX, 2) => index,
        ("size", 1) => size,
        ("contains", 2) => |it, meter| test(it, meter, |text, part| text.contains(part)),
        ("startsWith", 2) => |it, meter| test(it, meter, |text, part| text.starts_with(part)),
        ("endsWith", 2) => |it, meter| test(it, meter, |text, part| text.ends_with(part)),
        ("lowerAscii", 1) => |it, meter| Ok((*paid(&it[0], meter)?.to_ascii_lowercase()).into()),
        ("upperAscii", 1) => |it, meter| Ok((*paid(&it[0], meter)?.to_ascii_uppercase()).into()),
        ("trim", 1) => |it, meter| Ok(paid(&it[0], meter)?.trim_ascii().into()),
        ("split", 2) => split,
        ("join", 2) => join,
        ("flatten", 1) => |it, meter| concatenate(it[0].items()?, meter),
        ("string", 1) => |it, _| it[0].spelled().map(Value::Text),
        ("int", 1) => int,
        ("toJson", 1) => |it, meter| Ok(Value::Text(it[0].to_json(meter)?.into())),
        ("fromJson", 1) => |it, meter| Value::from_json(it[0].text()?.as_bytes(), meter),
        _ => return None,
    };
    Some(function)
}

fn add(sides: &[Value], meter: &mut Meter) -> Result<Value, Fault> {
    match &sides[0] {
        Value::Text(_) => Ok((*[paid(&sides[0], meter)?, paid(&sides[1], meter)?].concat()).into()),
        Value::List(..) => concatenate(sides, meter),
        left => checked(left.int()?.checked_add(sides[1].int()?)),
    }
}

fn concatenate(lists: &[Value], meter: &mut Meter) -> Result<Value, Fault> {
    let mut all = Vec::new();
    for list in lists {
        meter.steps(1 + list.items()?.len())?;
        all.extend_from_slice(list.items()?);
    }
    Value::list(all)
}

fn compare(sides: &[Value], meter: &mut Meter, is: fn(Ordering) -> bool) -> Result<Value, Fault> {
    Ok(Value::Bool(is(match &sides[0] {
        Value::Text(_) => paid(&sides[0], meter)?.cmp(sides[1].text()?),
        left => left.int()?.cmp(&sides[1].int()?),
    })))
}

fn is_in(sides: &[Value], meter: &mut Meter) -> Result<Value, Fault> {
    if let Value::Map(fields, _) = &sides[1] {
        return Ok(Value::Bool(fields.contains_key(paid(&sides[0], meter)?)));
    }
    for item in sides[1].items()? {
        if item.equals(&sides[0], meter)? {
            return Ok(Value::Bool(true));
        }
    }
    Ok(Value::Bool(false))
}

fn index(sides: &[Value], meter: &mut Meter) -> Result<Value, Fault> {
    let found = match &sides[0] {
        Value::Map(fields, _) => fields.get(paid(&sides[1], meter)?),
        list => list.items()?.get(usize::try_from(sides[1].int()?).unwrap_or(usize::MAX)),
    };
    found.cloned().ok_or(Fault::Rule("there is nothing at an index or key"))
}

fn size(of: &[Value], meter: &mut Meter) -> Result<Value, Fault> {
    let size = match &of[0] {
        Value::Text(_) => paid(&of[0], meter)?.chars().count(),
        Value::Map(fields, _) => fields.len(),
        list => list.items()?.len(),
    };
    checked(size.try_into().ok())
}

fn test(texts: &[Value], meter: &mut Meter, is: fn(&str, &str) -> bool) -> Result<Value, Fault> {
    Ok(Value::Bool(is(paid(&texts[0], meter)?, paid(&texts[1], meter)?)))
}

fn split(texts: &[Value], meter: &mut Meter) -> Result<Value, Fault> {
    let (text, separator) = (paid(&texts[0], meter)?, paid(&texts[1], meter)?);
    if separator.is_empty() {
        return Err(Fault::Rule("split needs a separator"));
    }
    let parts = text.split(separator).map(|part| meter.steps(1).map(|()| Value::from(part)));
    Value::list(parts.collect::<Result<Vec<_>, _>>()?)
}

fn join(arguments: &[Value], meter: &mut Meter) -> Result<Value, Fault> {
    let (separator, mut parts) = (arguments[1].text()?, Vec::new());
    for part in arguments[0].items()? {
        meter.steps(1)?;
        meter.bytes(separator.len())?;
        parts.push(paid(part, meter)?);
    }
    Ok(Value::Text(parts.join(separator).into()))
}

fn int(of: &[Value], meter: &mut Meter) -> Result<Value, Fault> {
    if let Value::Int(_) = of[0] {
        return Ok(of[0].clone());
    }
    let parsed = paid(&of[0], meter)?.parse();
    parsed.map(Value::Int).map_err(|_| Fault::Rule("the string is not an integer"))
}

/// A string, paid for to be read or copied once.
fn paid<'a>(value: &'a Value, meter: &mut Meter) -> Result<&'a str, Fault> {
    let text = value.text()?;
    meter.bytes(text.len())?;
    Ok(text)
}

fn checked(result: Option<i64>) -> Result<Value, Fault> {
    result.map(Value::Int).ok_or(Fault::Rule("an integer overflows, or is divided by zero"))
}
