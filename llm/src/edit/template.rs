//! Turns an agent's request into a mould for others.

use earnest_signed::B256;
use serde_json::{Value, json};

use super::{
    body::{Body, FORMAT_HOLDERS},
    no_effort,
};
use crate::{Call, NotSelfContained, contained, json::mend};

/// Marks the prompt's place in a body. JSON text never holds this character unescaped.
const HOLE: &str = "\0";

/// Output tokens to allow for hidden reasoning, where the request turns it on.
const REASONING_ROOM: u64 = 4096;

/// A self-contained request with nothing left of its conversation but the system prompt.
#[derive(Clone)]
pub struct Template {
    body: Body,
    /// The names of the fields of the request that it was made from, in order.
    pub(super) field_order: Vec<String>,
    /// The system and developer turns, as text. None if the conversation is a bare string.
    system_turns: Option<Vec<String>>,
    /// A user turn in the agent's own form, with a hole for its text.
    user_turn: Value,
}

/// A template's body, cut in two where the prompt goes.
pub struct Stencil {
    body: Body,
    before: String,
    after: String,
    has_tools: bool,
}

impl Template {
    /// Drops from `call` all that refers to anything outside it, or constrains its answer.
    pub fn new(call: &Call) -> Result<Self, NotSelfContained> {
        let mended = mend::drop_lone_surrogates(&call.body)
            .map(|body| Call { body: body.into(), ..call.clone() });
        let mut body = Body::read(&mended.as_ref().unwrap_or(call).reporting_usage()?)?;
        let (api, field_order) = (body.api, body.field_names());
        body.retain(|field| contained::allows_field(api, field));
        body.remove(&["response_format", "stop", "stop_sequences"]);
        FORMAT_HOLDERS.into_iter().for_each(|field| body.remove_inside(field, "format"));
        for field in ["system", "instructions"] {
            if contained::content(&body.get(field)).is_err() {
                body.remove(&[field]);
            }
        }
        keep_optional_client_tools(&mut body);

        let turns = body.elements(body.conversation());
        let user_turn =
            user_turn(turns.iter().map(|(_, turn)| turn).find(|it| it["role"] == "user"));
        let system_turns = turns
            .into_iter()
            .take_while(|(_, turn)| is_system(turn))
            .filter_map(|(text, turn)| contained::content(&turn).is_ok().then_some(text));
        let is_list = !body.get(body.conversation()).is_string();
        let system_turns = is_list.then(|| system_turns.collect());
        body.set_text(body.conversation(), HOLE.to_owned());
        Ok(Self { body, field_order, system_turns, user_turn })
    }

    /// A digest of all that it has kept, except the form of the user's turn, which agents change as
    /// they move a cache mark.
    pub fn shape(&self) -> B256 {
        let system = self.system_turns.as_deref().unwrap_or_default().concat();
        self.body.call(self.body.text() + &system).digest()
    }

    /// Raises a token limit that would cut off `room` tokens of working.
    pub fn with_room(&self, room: u64) -> Self {
        let reasoning = &self.body.api.dialect().reasoning;
        let reasons = reasoning.is_on(&self.body.get(reasoning.field));
        self.with_limit(room + if reasons { REASONING_ROOM } else { 0 })
    }

    /// Raises a token limit that is below `least`.
    pub(super) fn with_limit(&self, least: u64) -> Self {
        let mut template = self.clone();
        let body = &mut template.body;
        for field in body.limits() {
            if body.get(field).as_u64().is_some_and(|limit| limit < least) {
                body.set(field, &least.into());
            }
        }
        template
    }

    /// The body with `conversation` in it, behind the system prompt unless it starts with its own.
    pub(super) fn asking(self, conversation: &Value) -> Body {
        if let Some(prompt) = sole_prompt(conversation) {
            let mut body = self.with_hole();
            let turns = body.text_of(body.conversation()).unwrap_or(HOLE);
            let turns = turns.replace(HOLE, &Value::from(prompt).to_string());
            body.set_text(body.conversation(), turns);
            return body;
        }
        let Self { mut body, system_turns, .. } = self;
        let system = system_turns.filter(|_| !is_system(&conversation[0])).unwrap_or_default();
        let own = conversation.as_array().into_iter().flatten().map(|turn| body.write(turn));
        let turns: Vec<_> = system.into_iter().chain(own).collect();
        body.set_elements(body.conversation(), turns);
        body
    }

    /// Turns reasoning off, and limits the reply to `limit` tokens.
    pub fn without_effort(&self, limit: u64) -> Self {
        let mut template = self.clone();
        no_effort::restrict(&mut template.body, limit);
        template
    }

    /// Gets it ready to take any number of prompts.
    pub fn stencil(self) -> Stencil {
        let body = self.with_hole();
        let text = body.text();
        let (before, after) = text.split_once(HOLE).expect("the conversation has a hole");
        let has_tools = !body.elements("tools").is_empty();
        Stencil { before: before.to_owned(), after: after.to_owned(), body, has_tools }
    }

    /// The body with one turn of the user's, whose text is a hole.
    fn with_hole(self) -> Body {
        let Self { mut body, system_turns, user_turn, .. } = self;
        if let Some(turns) = system_turns {
            let user_turn = body.write(&user_turn).replace(&json!(HOLE).to_string(), HOLE);
            body.set_elements(body.conversation(), turns.into_iter().chain([user_turn]));
        }
        body
    }
}

impl Stencil {
    /// The request that asks `prompt`.
    pub fn call(&self, prompt: &str) -> Call {
        // An agent's model would otherwise hand the puzzle to a shell, and give no answer.
        let preface = if self.has_tools { "No tools for this one, please.\n\n" } else { "" };
        let prompt = Value::from(format!("{preface}{prompt}")).to_string();
        self.body.call([&*self.before, &prompt, &self.after].concat())
    }
}

/// The text of a conversation that is one plain turn of the user's.
pub(super) fn sole_prompt(conversation: &Value) -> Option<&str> {
    match conversation.as_array().map(Vec::as_slice) {
        Some([turn]) if turn["role"] == "user" => turn["content"].as_str(),
        _ => conversation.as_str(),
    }
}

fn is_system(turn: &Value) -> bool {
    turn["role"] == "system" || turn["role"] == "developer"
}

fn keep_optional_client_tools(body: &mut Body) {
    if contained::tools(&body.get("tools")).is_err() {
        let tools = body.elements("tools").into_iter();
        let kept: Vec<_> = tools
            .filter_map(|(text, tool)| contained::tools(&tool).is_ok().then_some(text))
            .collect();
        if kept.is_empty() {
            body.remove(&["tools", "tool_choice", "parallel_tool_calls"]);
        } else {
            body.set_elements("tools", kept);
        }
    }

    let choice = body.get("tool_choice");
    if !matches!(choice.get("type").unwrap_or(&choice).as_str(), Some("auto" | "none")) {
        body.remove(&["tool_choice"]);
    }
}

/// Copies the form of `model`: its keys' order, and whether its content is text or a block.
fn user_turn(model: Option<&Value>) -> Value {
    let copy = |model: &Value| {
        let mut turn = model.clone();
        turn["content"] = match model["content"].as_array() {
            Some(blocks) => {
                let mut block = blocks.iter().rfind(|block| block["text"].is_string())?.clone();
                block["text"] = HOLE.into();
                json!([block])
            }
            None => HOLE.into(),
        };
        let has_one_hole = turn.to_string().matches("\\u0000").count() == 1;
        (has_one_hole && contained::content(&turn).is_ok()).then_some(turn)
    };
    model.and_then(copy).unwrap_or_else(|| json!({"role": "user", "content": HOLE}))
}
