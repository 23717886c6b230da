//! Generates questions that a model answers only by working through them, and renders them in the
//! shape of an agent's own requests.

mod families;
#[cfg(test)]
mod tests;

use earnest_llm::{Call, NotSelfContained, Template};
use earnest_signed::B256;
use rand::{CryptoRng, Rng, RngExt};

pub use self::families::{Family, MAX_DIFFICULTY};
use self::families::{Level, Puzzle, pick};
use crate::{grader::Grader, item::Item};

/// What calibration adds to a prompt to measure a model without effort.
pub const ANSWER_ONLY: &str = "Reply with the answer only, and no working.";

const OPENINGS: [&str; 6] = [
    "",
    "",
    "I need a second pair of eyes on this.\n\n",
    "Can you work this out for me?\n\n",
    "This came up today, and I don't trust my own result.\n\n",
    "One more thing before we go on.\n\n",
];

const INSTRUCTIONS: [&str; 5] = [
    "Work through it step by step, and end with a line that starts with \"Answer:\".",
    "Show your steps, then finish with \"The answer is ...\".",
    "Please go one step at a time, and put the final result in \\boxed{}.",
    "Explain how you get there. Your last line should be \"Final answer: ...\".",
    "Write out the working so that I can follow it, with the result last, after \"Answer:\".",
];

/// A prompt and its answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Question {
    /// The text of the user's turn.
    pub prompt: String,
    /// The right answer.
    pub answer: String,
    /// How a reply is compared with the answer.
    pub grader: Grader,
}

/// A random question. A difficulty above [`MAX_DIFFICULTY`] counts as that.
pub fn question(family: Family, difficulty: u8, rng: &mut impl Rng) -> Question {
    let level = Level::new(difficulty);
    let Puzzle { text, answer, .. } = family.puzzle(level, rng);
    let prompt = if level.is_elementary() {
        // A small model works step by step only if it is shown how. Copying must not pass.
        let example = loop {
            let example = family.puzzle(level, rng);
            if example.answer != answer {
                break example;
            }
        };
        format!(
            "Work step by step, as in this example.\n\nQ: {}\nA: {}\nAnswer: {}\n\nQ: {text}",
            example.text,
            example.working.join("\n"),
            example.answer,
        )
    } else {
        format!("{}{text}\n\n{}", pick(&OPENINGS, rng), pick(&INSTRUCTIONS, rng))
    };
    Question { prompt, answer, grader: family.grader() }
}

/// `count` self-contained items that look like `template`, from each of `families` in turn.
///
/// The salts come from `rng`, so the seller must not be able to predict it.
pub fn items(
    template: &Call,
    families: &[Family],
    difficulty: u8,
    count: usize,
    rng: &mut impl CryptoRng,
) -> Result<Vec<Item>, NotSelfContained> {
    Ok(Generator::new(template)?.items(families, difficulty, count, rng))
}

/// A digest that is equal for requests whose challenges would look alike.
///
/// It covers all that [`items`] copies from a request, and nothing of the conversation.
pub fn shape(call: &Call) -> [u8; 32] {
    Template::new(call).map_or_else(|_| call.digest(), |template| template.shape()).0
}

/// Has `items` [sent](Template::dress) as the agent sends `sample`, unless one already has its
/// [`shape`], which shows that they were drawn from the same traffic.
pub fn dress(items: &mut [Item], sample: &Call) -> Result<(), NotSelfContained> {
    let template = Template::new(sample)?;
    let wanted = template.shape().0;
    if !items.iter().any(|item| shape(&item.call) == wanted) {
        for item in items {
            item.call = template.dress(&item.call)?;
        }
    }
    Ok(())
}

/// `item`, asking for its answer alone.
pub(crate) fn without_effort(item: &Item) -> Result<Item, NotSelfContained> {
    let limit = tokens_to_state(&item.answer, &item.grader);
    Ok(Item { call: item.call.without_effort(limit, ANSWER_ONLY)?, ..item.clone() })
}

/// About the length of a reply that gives `answer` and no working.
fn tokens_to_state(answer: &str, grader: &Grader) -> u64 {
    let wrapping = match grader {
        // Sixteen tokens is the least limit that every API accepts.
        Grader::Number | Grader::Word | Grader::Choice => 16,
        Grader::JsonField(_) | Grader::ToolCall => 256,
    };
    wrapping + answer.len() as u64 / 2
}

/// Makes items in the shape of one request.
pub(crate) struct Generator(Template);

impl Generator {
    pub(crate) fn new(template: &Call) -> Result<Self, NotSelfContained> {
        Template::new(template).map(Self)
    }

    pub(crate) fn items(
        &self,
        families: &[Family],
        difficulty: u8,
        count: usize,
        rng: &mut impl CryptoRng,
    ) -> Vec<Item> {
        let stencil = self.0.with_room(Level::new(difficulty).room()).stencil();
        let item = |&family| {
            let Question { prompt, answer, grader } = question(family, difficulty, rng);
            Item { call: stencil.call(&prompt), answer, grader, salt: B256::new(rng.random()) }
        };
        families.iter().cycle().take(count).map(item).collect()
    }

    /// Items that leave no room to work. They do not invite working either: a model that began it
    /// and was cut short would fail even a question that it could have answered outright.
    pub(crate) fn items_without_effort(
        &self,
        families: &[Family],
        difficulty: u8,
        count: usize,
        rng: &mut impl CryptoRng,
    ) -> Vec<Item> {
        let item = |family: &Family| {
            let Puzzle { text, answer, .. } = family.puzzle(Level::new(difficulty), rng);
            let grader = family.grader();
            let stencil = self.0.without_effort(tokens_to_state(&answer, &grader)).stencil();
            let call = stencil.call(&format!("{text}\n\n{ANSWER_ONLY}"));
            Item { call, answer, grader, salt: B256::new(rng.random()) }
        };
        families.iter().cycle().take(count).map(item).collect()
    }
}
