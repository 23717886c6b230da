use earnest_llm::ToolCall;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::*;

fn reply(text: &str) -> Completion {
    Completion { text: text.to_owned(), ..Completion::default() }
}

#[track_caller]
fn grades(grader: Grader, answer: &str, right: &[&str], wrong: &[&str]) {
    let passes = |text: &&&str| grader.passes(answer, &reply(text));
    let failed: Vec<_> = right.iter().filter(|text| !passes(text)).collect();
    let passed: Vec<_> = wrong.iter().filter(passes).collect();
    assert!(failed.is_empty() && passed.is_empty(), "failed {failed:#?}, passed {passed:#?}");
}

#[test]
fn a_number_is_read_where_the_reply_commits_to_it() {
    let right = [
        "58",
        "58.00",
        "**Answer**: 58\nI checked 4 ways.",
        "The answer is 58 after 4 rounds.",
        "The answer to question is 58, not 57.",
        "The answer is: 58 (58 / 2 = 29)",
        "Answer: 2 * 29 = 58",
        "Answer: 2 x (20 + 9) = 2 x 29 = 58 crates",
        "Answer: 58 = 2 × 29",
        "First the answer is 57. Final answer: 58",
        "So $\\boxed{58}$.\n\nThat needed 4 rounds.",
        "\\[ \\boxed{\\text{58}} \\]",
        "### Final answer\n\n58\n\n4 rounds",
        "<answer>58</answer> 4 rounds",
        "{\"answer\": 58, \"rounds\": 4}",
        "That leaves **58** crates in 4 bays.\n\nCheck: 58 - 8 = 50",
        "**Step 4:** 50 + 8 = 58",
        "50 + 8 = 58 crates in bay 4",
        "There are 58 crates after 4 days.",
        "To find the answer: 1. add\nThat gives 58",
        "<think>The answer is 57.</think>58",
        "The answer is fifty-eight.",
        "50 + 8 takes 1 step.\nAnswer: fifty-eight",
        "The **two** parts make 58.",
    ];
    let wrong = [
        "",
        "-58",
        "58.5",
        ".58",
        "x58",
        "5,8",
        "Answer: 58\nAnswer: 57",
        "Answer: 58\nAnswer: fifty-seven",
        "Answer: –58",
        "The answer is 57, not 58.",
        "The answer is not 58.",
        "58 + 1 = 59",
        "Answer: 58 + 1",
        "<think>The answer is 58.</think>No idea.",
        "<think>The answer is 58",
    ];
    grades(Grader::Number, "58", &right, &wrong);
}

#[test]
fn numbers_are_compared_as_exact_decimals() {
    let grouped = ["2,304", "2 304", "2\u{202f}304", "\\boxed{2{,}304}", "2\\,304", "$2,304.0"];
    grades(Grader::Number, "2304", &grouped, &["2.304", "2304.000000000000000000001"]);
    let negative = [
        "Answer: −9",
        "Answer: –9",
        "Answer: \u{2011}9",
        "-$9",
        "It is negative 9.",
        "1 - 10 = -9",
    ];
    grades(Grader::Number, "-9", &negative, &["9", "20-9", "8–9"]);
}

#[test]
fn a_decimal_comma_does_not_group_digits() {
    grades(Grader::Number, "1234567", &["1,234,567", "1 234 567"], &["1 234,567"]);
    grades(Grader::Number, "125", &[], &["0,125"]);
    for answer in ["0,125", "1 234,567"] {
        assert!(matches!(Grader::Number.check(answer), Err(BadAnswer::WrongKind { .. })));
    }
}

#[test]
fn a_list_of_candidates_fails() {
    let numbers =
        ["56, 57, 58", "Answer: 58, 59", "Answer: 58 or maybe 59", "57-58", "**57** or **58**"];
    grades(Grader::Number, "58", &[], &numbers);
    let words = ["Ines, Omar", "Answer: Omar, Ines", "Answer: Omar or Ines", "Ines and Omar"];
    grades(Grader::Word, "Omar", &[], &words);
    grades(Grader::Choice, "C", &[], &["A, B, C", "Answer: C or D", "Answer: (B) (C)"]);
}

#[test]
fn a_word_must_be_the_claim() {
    let right = [
        "omar",
        "**Answer:** OMAR",
        "The answer is \"Omar\", not Ines.",
        "Answer: Omar (Ines gave it away)",
        "Ines hands it on.\nSo the key ends up with Omar.",
        "At the end **Omar** has the key.",
        "Therefore, Omar.",
        "<answer>Omar</answer>",
        "<ANSWER>Omar</ANSWER> after 4 swaps",
        "\\boxed{\\text{Omar}}",
    ];
    let wrong =
        ["", "Omari", "The answer is Ines, not Omar.", "It is not Omar.", "Omar passes to Ines."];
    grades(Grader::Word, "Omar", &right, &wrong);
    grades(Grader::Word, "São Paulo", &["Answer: SÃO PAULO."], &["Answer: São Tomé", "Paulo"]);
}

#[test]
fn a_choice_is_an_option_letter() {
    let right =
        ["C", "c", "(C)", "Answer: C) a red one", "A good pick is C.", "I think **C** fits."];
    grades(Grader::Choice, "C", &right, &["Answer: B", "C is wrong. Answer: D", "Cat"]);
    grades(
        Grader::Choice,
        "a",
        &["The answer is A because B is odd.", "The answer is A since B is odd."],
        &["A guess is all I have."],
    );
}

#[test]
fn a_denied_letter_or_an_abbreviation_is_no_choice() {
    let right = ["It is C, not B.", "The answer is not (B) but (C).", "C, i.e. the red one"];
    grades(Grader::Choice, "C", &right, &["The answer is not C.", "It is B, not C."]);
}

#[test]
fn a_json_field_is_found_by_its_path() {
    let field = || Grader::JsonField("order.lines.1".into());
    let right = [
        r#"{"order": {"lines": [3, 7.0]}}"#,
        "Use {braces}.\n```json\n{\"order\": {\"lines\": [3, \"7\"]}}\n```",
        r#"Here: {"order": {"lines": [3, 7]}} Done."#,
    ];
    let wrong = ["7", r#"{"order": {"lines": [7]}}"#, r#"{"order": {"lines": [3, [7, 8]]}}"#];
    grades(field(), "7", &right, &wrong);
    let large = Grader::JsonField("n".into());
    grades(large, "36893488147419103233", &[], &[r#"{"n": 36893488147419103232}"#]);
}

#[test]
fn a_tool_call_must_be_the_only_one_and_have_the_named_arguments() {
    let passes = |answer, calls: &[(&str, &str)]| {
        let call = |&(name, arguments): &(&str, &str)| ToolCall {
            name: name.into(),
            arguments: arguments.into(),
        };
        let tool_calls = calls.iter().map(call).collect();
        Grader::ToolCall.passes(answer, &Completion { tool_calls, ..Completion::default() })
    };
    let answer = r#"{"name": "book", "arguments": {"seats": [1, 2], "to": "Oslo"}}"#;
    let right = ("book", r#"{"to":"Oslo","note":"","seats":[1,2]}"#);
    assert!(passes(answer, &[right]) && passes("book", &[right]));
    assert!(!passes(answer, &[("book", r#"{"to":"Oslo","seats":[2,1]}"#)]));
    assert!(!passes(answer, &[("cancel", right.1)]));
    assert!(!passes(answer, &[right, ("book", "{}")]));
    assert!(!passes(answer, &[]));
}

#[test]
fn an_answer_that_no_reply_could_give_is_refused_and_never_passes() {
    assert_eq!(Grader::Word.check(" "), Err(BadAnswer::Empty));
    assert_eq!(Grader::Word.check(&"a".repeat(MAX_ANSWER + 1)), Err(BadAnswer::TooLong));
    let refusal = Grader::Number.check("1,5").unwrap_err().to_string();
    assert_eq!(refusal, "the answer \"1,5\" is not a number such as 42 or -1234.5");
    assert!(!Grader::Number.passes("many", &reply("no idea")));
    assert!(!Grader::Choice.passes("Z", &reply("no idea")));
}

#[test]
fn no_reply_passes_for_two_answers() {
    let pieces = "answer|Answer:| is |\\boxed{|**|<|>|/|\n|. |, | or |=|-|(|)|7| 8|A| B|é|\\| ";
    let pieces: Vec<_> = pieces.split('|').collect();
    let mut rng = StdRng::seed_from_u64(1);
    for _ in 0..3000 {
        let text: String = (0..8).map(|_| *pieces.choose(&mut rng).unwrap()).collect();
        for (grader, answers) in
            [(Grader::Number, ["7", "8"]), (Grader::Word, ["é", "7"]), (Grader::Choice, ["A", "B"])]
        {
            assert!(!answers.iter().all(|answer| grader.passes(answer, &reply(&text))), "{text:?}");
        }
    }
}
