//! A stand-in for a language model. It gets a question right only when it has room to work.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use earnest_evidence::generate::ANSWER_ONLY;
use earnest_evidence::grader::Grader;
use earnest_evidence::item::Item;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::request::Tool;
use super::solve::{self, Solution};
use super::{Effort, ModelReply, Refusal, Request, script};

const LABEL: &str = "(simulated)";

/// Percentages of right answers, with working and without.
const WORKED: usize = 97;
const GUESSED: usize = 1;

/// Past this many steps, each costs a point of accuracy.
const EASY_STEPS: usize = 28;

pub(super) struct Simulated {
    /// Graders and answers, by their request's transcript.
    known: HashMap<String, (Grader, String)>,
    next_seed: AtomicU64,
}

impl Simulated {
    pub(super) fn new(pool: &[Item], seed: u64) -> Self {
        let entry = |item: &Item| {
            let request = Request::read(item.call.api()?, &item.call.body).ok()?;
            Some((request.transcript(), (item.grader.clone(), item.answer.clone())))
        };
        Self { known: pool.iter().filter_map(entry).collect(), next_seed: seed.into() }
    }

    pub(super) async fn answer(
        &self,
        request: &Request,
        effort: Effort,
    ) -> Result<ModelReply, Refusal> {
        let mut reply = if let Some(settings) = script::of(request.prompt()) {
            script::run(settings).await?
        } else if let Some((grader, solution)) = self.known_solution(request) {
            self.attempt(request, effort, grader, solution)
        } else if let Some(text) = crate::examples::answer(request.prompt()) {
            ModelReply::text(text)
        } else if let Some(tool) = request.forced_tool() {
            call(&tool)
        } else if let Some(solution) = solve::solve(request.prompt()) {
            self.attempt(request, effort, &Grader::Word, solution)
        } else if let Some(tool) = request.requested_tool() {
            call(&tool)
        } else {
            ordinary_reply(request, effort)
        };
        if request.reasons() && effort != Effort::Skim {
            reply.thinking.get_or_insert_with(|| format!("{LABEL} Thinking it over."));
        }
        Ok(reply.within(request.limit()))
    }

    fn known_solution(&self, request: &Request) -> Option<(&Grader, Solution)> {
        if self.known.is_empty() {
            return None;
        }
        let transcript = request.transcript();
        let asked = transcript.strip_suffix(&format!("\n\n{ANSWER_ONLY}")).unwrap_or(&transcript);
        let (grader, answer) = self.known.get(asked)?;
        let steps = ["I read the question.", "I look it up in the pool that I was given."];
        Some((grader, Solution { steps: steps.map(str::to_owned).into(), answer: answer.clone() }))
    }

    fn attempt(
        &self,
        request: &Request,
        effort: Effort,
        grader: &Grader,
        it: Solution,
    ) -> ModelReply {
        let mut rng = SmallRng::seed_from_u64(self.next_seed.fetch_add(1, Ordering::Relaxed));
        let works = effort != Effort::Skim && !request.prompt().ends_with(ANSWER_ONLY);
        let accuracy = match effort {
            Effort::Full if works => {
                WORKED.saturating_sub(it.steps.len().saturating_sub(EASY_STEPS))
            }
            Effort::Full => GUESSED,
            Effort::Skim | Effort::SkimPadded => 0,
        };
        let is_right = rng.random_range(0..100) < accuracy;
        let answer = if is_right { it.answer } else { mistake(&it.answer, &mut rng) };

        let conclusion = match grader {
            Grader::ToolCall if is_right => return expected_call(&answer),
            Grader::JsonField(path) => {
                let value = serde_json::from_str(&answer).unwrap_or_else(|_| json!(answer));
                let document = path.rsplit('.').fold(value, |value, key| json!({key: value}));
                format!("```json\n{document}\n```")
            }
            _ => format!("Answer: {answer}"),
        };
        let working = format!("{LABEL} Step by step:\n{}", it.steps.join("\n"));
        if works && !request.reasons() {
            return ModelReply::text(format!("{working}\n{conclusion}"));
        }
        ModelReply {
            thinking: works.then_some(working),
            ..ModelReply::text(format!("{LABEL} {conclusion}"))
        }
    }
}

/// A wrong answer of the same kind.
fn mistake(answer: &str, rng: &mut SmallRng) -> String {
    match (answer.parse::<i64>(), answer.to_ascii_uppercase().as_str()) {
        (Ok(number), _) => number.wrapping_add(rng.random_range(1..10)).to_string(),
        (_, "B") => "C".to_owned(),
        (_, letter) if letter.len() == 1 => "B".to_owned(),
        (_, "NOBODY") => "Somebody".to_owned(),
        _ => "Nobody".to_owned(),
    }
}

fn expected_call(answer: &str) -> ModelReply {
    let call = serde_json::from_str(answer).unwrap_or_else(|_| json!({"name": answer.trim()}));
    let arguments = call.get("arguments").cloned().unwrap_or_else(|| json!({}));
    ModelReply::tool_call(call["name"].as_str().unwrap_or_default(), &arguments)
}

fn call(tool: &Tool) -> ModelReply {
    let arguments = Some(example(tool.schema)).filter(Value::is_object);
    ModelReply::tool_call(tool.name, &arguments.unwrap_or_else(|| json!({})))
}

/// A value that fits a simple JSON schema.
fn example(schema: &Value) -> Value {
    match schema["type"].as_str() {
        _ if !schema["enum"][0].is_null() => schema["enum"][0].clone(),
        Some("object") => {
            let properties = schema["properties"].as_object().into_iter().flatten();
            properties.map(|(name, schema)| (name.clone(), example(schema))).collect()
        }
        Some("array") => json!([example(&schema["items"])]),
        Some("integer" | "number") => json!(1),
        Some("boolean") => json!(true),
        _ => json!("simulated"),
    }
}

fn ordinary_reply(request: &Request, effort: Effort) -> ModelReply {
    if effort == Effort::Skim {
        return ModelReply::text(format!("{LABEL} Probably."));
    }
    let source = if request.follows_tool() { "The tool returned" } else { "You wrote" };
    let quote: String = request.prompt().chars().take(120).collect();
    ModelReply::text(format!("{LABEL} No real model made this reply. {source}: {quote}"))
}
