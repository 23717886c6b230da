//! The expression language, and its bounds.

use earnest_harness::expression::{Expression, Fault, InvalidExpression, Meter, Value};

const DATA: &str =
    r#"{"b": [1, 2, 3], "a": "Hé, yo", "big": 123456789012345678901234567890, "half": 0.50}"#;

fn evaluate(source: &str) -> Result<String, Fault> {
    let meter = &mut Meter::for_order();
    let data = Value::from_json(DATA.as_bytes(), meter).unwrap();
    let expression: Expression = source.parse().unwrap_or_else(|error| panic!("{source}: {error}"));
    expression.evaluate(&|_| Some(data.clone()), meter)?.to_json(meter)
}

#[test]
fn the_subset_evaluates_as_cel_does() {
    for (source, expected) in [
        ("[1 + 2 * 3, 7 / 2, -7 % 3, -(1 - 3)]", "[7,3,-1,2]"),
        ("[1 < 2, 2 <= 1, 'b' > 'a', 1 >= 1, !true]", "[true,false,true,true,false]"),
        ("[it.b == [1, 2, 3], {'a': 1} != {'a': 2}, 1 == '1']", "[true,true,false]"),
        ("[2 in it.b, 'z' in it, has(it.a), has(it.z)]", "[true,false,true,false]"),
        ("[false && it.z, true || it.z, true && false]", "[false,true,false]"),
        ("size(it.b) > 2 ? it['b'][2] : it.z", "3"),
        ("it.b.filter(n, n > 1).map(n, it.b.map(m, m < n, n * m))", "[[2],[3,6]]"),
        ("[it.b.all(n, n > 1), it.b.exists(n, n > 2), [].all(n, false)]", "[false,true,true]"),
        ("it.map(key, key)", r#"["a","b","big","half"]"#),
        ("[size(it.a), it.a.upperAscii(), ' A '.trim().lowerAscii()]", r#"[6,"Hé, YO","a"]"#),
        ("it.a.split(', ').join('+') + string(1)", r#""Hé+yo1""#),
        ("[it.a.contains(','), it.a.startsWith('y'), it.a.endsWith('o')]", "[true,false,true]"),
        ("[[1], [2, 3]].flatten() + [int('4')]", "[1,2,3,4]"),
        (r#"toJson({'k': 'a"b'}) + string(fromJson('[5]')[0])"#, r#""{\"k\":\"a\\\"b\"}5""#),
        ("[it.big, it.half]", "[123456789012345678901234567890,0.50]"),
    ] {
        assert_eq!(evaluate(source).as_deref(), Ok(expected), "{source}");
    }
}

#[test]
fn a_fault_names_its_cause_and_no_data() {
    let overflow = Fault::Rule("an integer overflows, or is divided by zero");
    for (source, fault) in [
        ("it.z", Fault::Field("z".into())),
        ("it.half < 1", Fault::Type("an integer", "a number that is not a 64-bit integer")),
        ("1 / 0", overflow.clone()),
        ("9223372036854775807 + 1", overflow),
        ("it[it.a]", Fault::Rule("there is nothing at an index or key")),
        ("it.b[-1]", Fault::Rule("there is nothing at an index or key")),
        ("{'a': 1, 'a': 2}", Fault::Rule("a map has the same key twice")),
        (r#"fromJson('{"a": 1, "a": 2}')"#, Fault::NotJson),
    ] {
        assert_eq!(evaluate(source), Err(fault), "{source}");
    }
    let deep = format!("fromJson('{}{}')", "[".repeat(1000), "]".repeat(1000));
    assert_eq!(evaluate(&deep), Err(Fault::NotJson));
}

#[test]
fn what_is_outside_the_subset_does_not_parse() {
    let refusal = |source: &str| source.parse::<Expression>().unwrap_err();
    assert_eq!(refusal("0.5"), InvalidExpression::Literal);
    assert_eq!(refusal("it.matches('a')"), InvalidExpression::Function("matches".into()));
    assert_eq!(refusal("it.exists_one(x, x)"), InvalidExpression::Unsupported);
    assert_eq!(refusal(&" ".repeat(4097)), InvalidExpression::TooLong);
    for link in ["+1", ".a", "[0]"] {
        assert_eq!(
            refusal(&format!("a{}", link.repeat(4095 / link.len()))),
            InvalidExpression::TooDeep
        );
    }
    for opening in ["(", "[", "{1:", "-(", "!-", "a?", "a?a:", "f(", "a.map(b,"] {
        let source = opening.repeat(4096 / opening.len());
        assert!(matches!(refusal(&source), InvalidExpression::Syntax(_)), "{opening}");
    }
}

#[test]
fn growth_in_steps_or_in_memory_runs_out_of_fuel() {
    let doubled = |seed: &str, step: &str, times| {
        format!("[{seed}]{}", format!(".map(x, {step})").repeat(times))
    };
    let long = format!("'{}'", "a".repeat(1000));
    for source in [
        doubled(&long, "x + x + x + x", 20),
        doubled("[1]", "x + x + x + x", 20),
        // Small in memory, and vast when it is written or compared.
        doubled(&long, "[x, x, x, x]", 20),
        doubled(&long, "[x, x, x, x]", 20) + ".map(x, x == x)",
        format!("{}true{}", "[1,2,3,4,5,6,7,8,9].all(x, ".repeat(12), ")".repeat(12)),
    ] {
        assert_eq!(evaluate(&source), Err(Fault::OutOfFuel), "{source}");
    }
}
