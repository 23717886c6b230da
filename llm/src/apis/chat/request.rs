//! What is known to be safe in a request to Chat Completions, at OpenAI and at the many that copy it.

use crate::{
    apis::openai::{BREAKPOINT, SERVICE_TIER},
    shape::{
        Shape::{self, Billed, CacheLife, Depends, Link, Media, OneOf, Own, Stored, TextOr},
        kinds, object,
    },
};

pub(super) static REQUEST: Shape = object! {
    model, stream, n, seed, stop, store, user, safety_identifier, verbosity, parallel_tool_calls,
    max_tokens, max_completion_tokens, reasoning_effort, temperature, top_p, frequency_penalty,
    presence_penalty, logprobs, top_logprobs, prompt_cache_key, prompt_cache_retention,
    messages: MESSAGE,
    tools: TOOL,
    tool_choice: TextOr(&TOOL_CHOICE),
    functions: FUNCTION,
    function_call: object! { name },
    response_format: Own,
    logit_bias: Own,
    metadata: Own,
    stream_options: object! { include_usage, include_obfuscation, continuous_usage_stats },
    prompt_cache_options: BREAKPOINT,
    service_tier: SERVICE_TIER,
    modalities: OneOf(&["text"]),
    audio: Billed(&object! { format, voice: TextOr(&object! { id: Stored }) }),
    prediction: Billed(&Own),
    web_search_options: Billed(&object! { search_context_size, user_location: Own }),

    // Other vendors' and clients' settings, which change how a model samples and not what it can reach.
    top_k, min_p, top_a, typical_p, repetition_penalty, repeat_penalty, do_sample, random_seed,
    include_reasoning, reasoning_format, enable_thinking, thinking_budget, tool_stream, cache_prompt,
    promptCacheKey, reasoningEffort, reasoningSummary, textVerbosity,
    reasoning: object! { effort, max_tokens, summary, exclude, enabled },
    thinking: object! { type, budget_tokens, clear_thinking },
    chat_template_kwargs: object! { enable_thinking, thinking, reasoning_effort },
    usage: object! { include },
    cache_control: CACHE_CONTROL,
};

static CACHE_CONTROL: Shape = object! { type, ttl: CacheLife };

static MESSAGE: Shape = object! {
    role, name, refusal, tool_call_id, reasoning, reasoning_content, prefix, partial,
    content: TextOr(&PART),
    tool_calls: kinds! { "function";
        function => object! { id, index, function: CALL, extra_content: SIGNATURE },
        custom => object! { id, index, custom: object! { name, input } },
    },
    function_call: CALL,
    audio: object! { id: Stored },
    annotations: kinds! { ""; url_citation => Own },
    reasoning_details: Media(&object! { type, id, index, format, text, summary, data, signature }),
    thinking_blocks: object! { type, thinking, signature, data },
    extra_content: SIGNATURE,
    cache_control: CACHE_CONTROL,
    // What the OpenAI SDK and LiteLLM add to a reply, which agents send back.
    parsed: Own,
    provider_specific_fields: Own,
};

static CALL: Shape = object! { name, arguments: Own, parsed_arguments: Own };

/// Gemini's record of its reasoning.
static SIGNATURE: Shape = Media(&object! { google: object! { thought_signature } });

static PART: Shape = kinds! { "text";
    text => object! { text, prompt_cache_breakpoint: BREAKPOINT, cache_control: CACHE_CONTROL },
    refusal => object! { refusal },
    thinking => object! { thinking: TextOr(&PART), closed },
    image_url => Media(&object! {
        image_url: Depends(|image| if image.is_object() { &IMAGE } else { &Link }),
        prompt_cache_breakpoint: BREAKPOINT,
        cache_control: CACHE_CONTROL,
    }),
    file => Media(&object! {
        file: object! { filename, file_data: Link, file_id: Stored },
        prompt_cache_breakpoint: BREAKPOINT,
        cache_control: CACHE_CONTROL,
    }),
    // Audio has rates of its own.
    input_audio => Billed(&object! { input_audio: object! { data, format }, prompt_cache_breakpoint: BREAKPOINT }),
};

static IMAGE: Shape = object! { detail, url: Link };

static TOOL: Shape = kinds! { "function";
    function => object! { function: FUNCTION, cache_control: CACHE_CONTROL },
    custom => object! { custom: object! { name, description, format: Own }, cache_control: CACHE_CONTROL },
};

static FUNCTION: Shape = object! { name, description, strict, parameters: Own };

static TOOL_CHOICE: Shape = kinds! { "function";
    function => object! { function: object! { name } },
    custom => object! { custom: object! { name } },
    allowed_tools => object! { allowed_tools: object! { mode, tools: TOOL } },
};
