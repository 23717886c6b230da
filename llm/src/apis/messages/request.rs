//! What is known to be safe in a request to Messages.

use crate::shape::{
    Shape::{self, Billed, CacheLife, Compaction, Hosted, Link, Media, Mode, Own, Stored, TextOr},
    kinds, object,
};

pub(super) static REQUEST: Shape = object! {
    model, stream, max_tokens, stop_sequences, temperature, top_p, top_k, server_timeout_minutes,
    messages: object! { role, clear_at, content: CONTENT, output_config: object! { effort } },
    system: CONTENT,
    tools: TOOL,
    tool_choice: kinds! { "auto"; auto | any | none | tool => object! { name, disable_parallel_tool_use } },
    thinking: object! { type, budget_tokens, display, block_binding: object! { prefix_mismatch_behavior } },
    output_config: object! { effort, format: Own, task_budget: object! { type, total, remaining } },
    output_format: Own,
    metadata: object! { user_id },
    cache_control: CACHE_CONTROL,
    context_management: object! { edits: EDIT },
    compaction: Compaction(&object! { type, instructions }),
    diagnostics: object! { previous_message_id: Stored },
    // Claude Code has the provider check its tool calls, which costs nothing.
    safeguards: kinds! { ""; dangerous_tool_use => object! { classifier_context: Own } },
    service_tier: Mode(&["auto", "standard_only"]),
    speed: Mode(&["standard"]),
    inference_geo: Mode(&["global"]),
    container: Billed(&Shape::Depends(|container| if container.is_object() { &CONTAINER } else { &Stored })),
    thread: Billed(&object! { type, previous_message_id: Stored }),
    mcp_servers: Billed(&object! {
        type, name, url, authorization_token, tool_configuration: object! { allowed_tools, enabled },
    }),
};

static CACHE_CONTROL: Shape = object! { type, scope, ttl: CacheLife };

static CONTAINER: Shape = object! {
    id: Stored,
    skills: kinds! { ""; anthropic => object! { skill_id, version }, custom => object! { skill_id: Stored, version } },
};

static THRESHOLD: Shape = object! { type, value };

static EDIT: Shape = kinds! { "";
    clear_thinking => object! { keep: THRESHOLD },
    clear_tool_uses => object! {
        clear_tool_inputs, exclude_tools, keep: THRESHOLD, trigger: THRESHOLD, clear_at_least: THRESHOLD,
    },
    compact => Compaction(&object! { instructions, pause_after_compaction, trigger: THRESHOLD }),
};

static CONTENT: Shape = TextOr(&BLOCK);

static BLOCK: Shape = kinds! { "text";
    text => object! { text, citations: Own, cache_control: CACHE_CONTROL },
    thinking => object! { thinking, signature },
    redacted_thinking => object! { data },
    image => Media(&object! { source: SOURCE, transformations: object! { oversized_image }, cache_control: CACHE_CONTROL }),
    document => Media(&object! { title, context, source: SOURCE, citations: CITING, cache_control: CACHE_CONTROL }),
    search_result => object! { source, title, content: CONTENT, citations: CITING, cache_control: CACHE_CONTROL },
    tool_use | server_tool_use | mcp_tool_use => object! {
        id, name, server_name, toolset_name, input: Own, caller: CALLER, cache_control: CACHE_CONTROL,
    },
    tool_result | mcp_tool_result => object! {
        tool_use_id, is_error, status, toolset_name, content: CONTENT, cache_control: CACHE_CONTROL,
    },
    tool_reference => object! { tool_name, cache_control: CACHE_CONTROL },
    browser_state => object! { tabs: Own, state_changes: Own, cache_control: CACHE_CONTROL },
    compaction => Media(&object! {
        content, encrypted_content, signature, tool_changes: BLOCK, cache_control: CACHE_CONTROL,
    }),
    container_upload => object! { file_id: Stored, cache_control: CACHE_CONTROL },
    // These change the tools in mid-conversation, which a seller must choose to take.
    tool_addition | tool_removal => Billed(&object! {
        tool: kinds! { ""; tool_reference => object! { name }, tool_definition => object! { definition: TOOL } },
        cache_control: CACHE_CONTROL,
    }),

    // What the provider's own tools gave in earlier turns.
    web_search_tool_result | web_fetch_tool_result | tool_search_tool_result | advisor_tool_result
    | code_execution_tool_result | bash_code_execution_tool_result | text_editor_code_execution_tool_result
    => Media(&object! { tool_use_id, content: RESULT, caller: CALLER, cache_control: CACHE_CONTROL }),
};

/// Every kind of result and error has some of these fields.
static RESULT: Shape = object! {
    type, title, url, text, page_age, retrieved_at, encrypted_content, stop_reason, error_code, error_message,
    stdout, stderr, encrypted_stdout, return_code, file_type, is_file_update, lines, num_lines, start_line,
    total_lines, new_lines, new_start, old_lines, old_start,
    file_id: Stored,
    tool_references: BLOCK,
    content: Shape::Depends(|content| if content["type"] == "document" { &BLOCK } else { &RESULT }),
};

static CALLER: Shape = object! { type, tool_id };
static CITING: Shape = object! { enabled };

static SOURCE: Shape = kinds! { "";
    base64 | text => object! { data, media_type },
    url => object! { url: Link },
    content => object! { content: CONTENT },
    file => object! { file_id: Stored },
};

static TOOL: Shape = kinds! { "custom";
    custom => object! {
        name, description, strict, defer_loading, allowed_callers, eager_input_streaming,
        input_schema: Own, input_examples: Own, cache_control: CACHE_CONTROL,
    },
    // The provider describes these to the model, and the agent runs them.
    bash | text_editor | memory | computer => object! {
        name, strict, defer_loading, allowed_callers, max_characters, display_height_px, display_width_px,
        display_number, enable_zoom, input_examples: Own, cache_control: CACHE_CONTROL,
    },
    computer_toolset | browser_toolset => Media(&object! { configs: Own, cache_control: CACHE_CONTROL }),
    web_search | web_fetch | code_execution | tool_search_tool_regex | tool_search_tool_bm25 => Hosted(&HOSTED),
    mcp_toolset => Billed(&object! {
        mcp_server_name, configs: Own, default_config: Own, tools: Own, cache_control: CACHE_CONTROL,
    }),
};

static HOSTED: Shape = object! {
    name, strict, defer_loading, allowed_callers, max_uses, allowed_domains, blocked_domains,
    max_content_tokens, response_inclusion, use_cache,
    citations: CITING, user_location: Own, url_sources: Own, cache_control: CACHE_CONTROL,
};
