//! What is known to be safe in a request to Responses.

use serde_json::Value;

use crate::{
    apis::openai::{BREAKPOINT, SERVICE_TIER},
    json::text,
    shape::{
        Shape::{
            self, Billed, CacheLife, Compaction, Depends, Hosted, Link, Media, Mode, Own, Plain,
            Stored, TextOr,
        },
        kinds, object,
    },
};

pub(super) static REQUEST: Shape = object! {
    model, stream, store, user, safety_identifier, include, truncation, parallel_tool_calls,
    max_output_tokens, max_tool_calls, temperature, top_p, top_logprobs, prompt_cache_key,
    prompt_cache_retention, promptCacheKey,
    input: INPUT,
    instructions: INPUT,
    tools: TOOL,
    tool_choice: TextOr(&Depends(|choice| if choice["type"] == "allowed_tools" { &ALLOWED_TOOLS } else { &TOOL_NAME })),
    reasoning: object! { effort, summary, generate_summary, context, mode: Mode(&["standard"]) },
    text: TEXT,
    image: object! { context_compression },
    metadata: Own,
    client_metadata: Own,
    stream_options: object! { include_obfuscation, include_usage },
    prompt_cache_options: object! { mode, prewarm, ttl: CacheLife, comparison_response_id: Stored },
    context_management: kinds! { ""; compaction => Compaction(&object! { compact_threshold }) },
    service_tier: SERVICE_TIER,
    previous_response_id: Stored,
    conversation: Stored,
    prompt: Stored,
    background: Billed(&Plain),
};

static TEXT: Shape = object! { verbosity, format: Own };

static INPUT: Shape = TextOr(&Depends(item));

/// An item that lacks its own content is fetched from the account by its id.
fn item(item: &Value) -> &'static Shape {
    let is_reference = match text(&item["type"]) {
        "" => item["role"].is_null(),
        "message" => item["content"].is_null(),
        "reasoning" | "compaction" => text(&item["encrypted_content"]).is_empty(),
        "function_call" => item["arguments"].is_null(),
        "custom_tool_call" => item["input"].is_null(),
        "function_call_output" | "custom_tool_call_output" => item["output"].is_null(),
        _ => false,
    };
    if is_reference && !item["id"].is_null() { &REFERENCE } else { &ITEM }
}

static REFERENCE: Shape = object! {
    type, role, status, name, call_id, encrypted_content, id: Stored, summary: CONTENT, content: CONTENT,
};

static ITEM: Shape = kinds! { "message";
    message => object! { id, role, status, phase, content: CONTENT },
    item_reference => object! { id: Stored },
    reasoning => object! { id, status, summary: CONTENT, content: CONTENT, encrypted_content: Media(&Plain) },
    compaction => object! { id, created_by, encrypted_content: Media(&Plain) },
    compaction_trigger => Compaction(&object! { id }),
    additional_tools | tool_search_output => object! { id, role, call_id, execution, status, created_by, tools: TOOL },
    configuration_update => object! {
        id,
        reasoning: object! { effort },
        text: TEXT,
        tools: object! { add: TOOL_ENTRY, replace: TOOL_ENTRY, remove: TOOL_NAME },
    },
    current_time_reminder => object! { id, current_time },

    // Calls of the agent's own tools, and their results.
    function_call | custom_tool_call | tool_search_call => object! {
        id, call_id, name, namespace, status, async, execution, input, created_by, arguments: Own,
        parsed_arguments: Own, caller: CALLER,
    },
    function_call_output | custom_tool_call_output => object! {
        id, call_id, name, namespace, status, created_by, output: CONTENT, caller: CALLER,
    },
    local_shell_call | shell_call | apply_patch_call | computer_call => object! {
        id, call_id, status, created_by, action: Own, actions: Own, operation: Own, pending_safety_checks: Own,
        environment: ENVIRONMENT, caller: CALLER,
    },
    local_shell_call_output | apply_patch_call_output => object! { id, call_id, status, created_by, output, caller: CALLER },
    shell_call_output => object! {
        id, call_id, status, created_by, max_output_length,
        output: object! { stdout, stderr, created_by, outcome: Own }, caller: CALLER,
    },
    computer_call_output => object! { id, call_id, status, created_by, output: PART, acknowledged_safety_checks: Own },

    // Calls of the provider's tools, whose results it looks up by their ids.
    web_search_call | file_search_call | code_interpreter_call | image_generation_call | mcp_call
    | mcp_list_tools | mcp_approval_request => object! {
        status, queries, code, result, name, arguments, output, server_label, approval_request_id, background,
        output_format, quality, revised_prompt, size,
        id: Stored, container_id: Stored, action: Own, results: Own, outputs: Own, error: Own, tools: Own,
    },
    mcp_approval_response => object! { id, approve, reason, approval_request_id: Stored },
};

static CALLER: Shape = object! { type, caller_id };

static CONTENT: Shape = TextOr(&PART);

static PART: Shape = kinds! { "input_text";
    input_text | text | summary_text | reasoning_text => object! { text, prompt_cache_breakpoint: BREAKPOINT },
    output_text => object! { text, annotations: Own, logprobs: Own, parsed: Own },
    refusal => object! { refusal },
    input_image | computer_screenshot | input_file => Media(&object! {
        detail, filename, image_url: Link, file_data: Link, file_url: Link, file_id: Stored,
        prompt_cache_breakpoint: BREAKPOINT,
    }),
    // Audio has rates of its own.
    input_audio => Billed(&object! { audio_url, format: Own, file_id: Stored, prompt_cache_breakpoint: BREAKPOINT }),
};

static TOOL: Shape = kinds! { "function";
    function | custom => object! {
        name, description, strict, async, defer_loading, allowed_callers,
        parameters: Own, output_schema: Own, format: Own,
    },
    namespace => object! { name, description, tools: TOOL },
    local_shell | apply_patch => object! { allowed_callers },
    computer | computer_use_preview => Media(&object! { display_height, display_width, environment }),
    tool_search => Depends(|tool| if tool["execution"] == "client" { &TOOL_SEARCH } else { &HOSTED_TOOL_SEARCH }),
    shell => Depends(|tool| if tool["environment"]["type"] == "local" { &SHELL } else { &HOSTED_SHELL }),

    web_search | web_search_preview => Hosted(&object! {
        external_web_access, search_content_types, search_context_size,
        filters: object! { allowed_domains }, image_settings: Own, user_location: Own,
    }),
    file_search => Hosted(&object! { max_num_results, vector_store_ids: Stored, filters: Own, ranking_options: Own }),
    code_interpreter => Hosted(&object! {
        allowed_callers,
        container: Depends(|container| if container.is_object() { &NEW_CONTAINER } else { &Stored }),
    }),
    // Its other settings pick a dearer model, size or quality, so each is a feature of its own.
    image_generation => Hosted(&object! {
        action, background, moderation, output_compression, output_format,
        input_image_mask: object! { image_url: Link, file_id: Stored },
    }),
    mcp => Hosted(&object! {
        server_label, server_description, server_url, authorization, allowed_callers, defer_loading,
        headers: Own, allowed_tools: Own, require_approval: Own,
    }),
};

static TOOL_SEARCH: Shape = object! { description, execution, parameters: Own };
static HOSTED_TOOL_SEARCH: Shape = Billed(&TOOL_SEARCH);

static SHELL: Shape = object! { allowed_callers, environment: ENVIRONMENT };
static HOSTED_SHELL: Shape = Billed(&SHELL);

static ENVIRONMENT: Shape = kinds! { "";
    local => object! { skills: object! { name, description, path } },
    container_auto => NEW_CONTAINER,
    container_reference => object! { container_id: Stored },
};

static NEW_CONTAINER: Shape = object! { type, file_ids: Stored, network_policy: Own };

static TOOL_ENTRY: Shape = object! { definition: TOOL, reference: TOOL_NAME };
static ALLOWED_TOOLS: Shape = object! { type, mode, tools: TOOL_NAME };

/// Names a tool that the request has defined, or one of the provider's, which that may switch on.
static TOOL_NAME: Shape = kinds! { "function";
    function | custom | namespace | shell | local_shell | apply_patch | computer | computer_use
    | computer_use_preview | tool_search => object! { name, namespace },
    web_search | web_search_preview | file_search | code_interpreter | image_generation | mcp
    => Hosted(&object! { name, server_label }),
};
