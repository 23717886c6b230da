//! Draws a manifest's routes.

use std::collections::BTreeMap;

use super::plan::{Graph, Kind, REQUEST};
use crate::manifest::Document;

impl Document {
    /// Every route, as one Mermaid flowchart.
    pub fn mermaid(&self) -> String {
        let mut lines = vec!["flowchart TD".to_owned()];
        for (index, route) in self.routes().enumerate() {
            let id = format!("r{index}");
            lines.push(format!("  {id}([\"{} {}\"])", route.method, route.path));
            if let Some(upstream) = &route.forward {
                lines.push(format!("  {id} --> {id}_call[\"forward: {}\"]", label(upstream)));
            }
            if let Some(graph) = route.graph() {
                draw(graph, &id, BTreeMap::from([(REQUEST, id.clone())]), 1, &mut lines);
                lines.push(format!("  {id}-{} --> {id}_answer([answer])", graph.output()));
            }
        }
        lines.join("\n") + "\n"
    }
}

/// `ids` has the chart's id for each name that is visible.
fn draw<'a>(
    graph: &'a Graph,
    prefix: &str,
    mut ids: BTreeMap<&'a str, String>,
    depth: usize,
    lines: &mut Vec<String>,
) {
    ids.extend(graph.nodes.iter().map(|node| (&*node.name, format!("{prefix}-{}", node.name))));
    let indent = "  ".repeat(depth);
    for node in &graph.nodes {
        let (name, id) = (&node.name, &ids[&*node.name]);
        let shape = match &node.kind {
            Kind::Leg(leg) => {
                let (upstream, path) = (label(leg.upstream.get_ref()), label(leg.path.get_ref()));
                format!("{id}[\"{name}: leg to {upstream} {path}\"]")
            }
            Kind::Transform(_) => format!("{id}(\"{name}: transform\")"),
            Kind::Gate(_) => format!("{id}{{{{\"{name}: gate\"}}}}"),
            Kind::Purchase(it) => {
                let (seller, path) = (label(it.seller.get_ref()), it.path.get_ref());
                format!("{id}[[\"{name}: purchase from {seller} {path}\"]]")
            }
            Kind::Map { element, graph, .. } => {
                lines.push(format!("{indent}subgraph {id} [\"{name}: for each {element}\"]"));
                draw(graph, id, BTreeMap::new(), depth + 1, lines);
                "end".into()
            }
        };
        lines.push(format!("{indent}{shape}"));
    }
    // A map's own edges stand for those that its nodes have to the outside.
    for node in &graph.nodes {
        let sources = node.inputs.iter().filter_map(|input| ids.get(&**input));
        lines.extend(sources.map(|from| format!("{indent}{from} --> {}", ids[&*node.name])));
    }
}

/// Keeps a stranger's text from ending its label.
fn label(text: &str) -> String {
    let escape = |it: char| match it.is_ascii_alphanumeric() || "/-_.~:{}".contains(it) {
        true => it.to_string(),
        false => format!("#{};", u32::from(it)),
    };
    text.chars().map(escape).collect()
}
