//! Where the page draws nodes and edges. Dagre does the layered layout.
//!
//! Its time grows with the square of the graph, and long edges are hard to follow. So a large graph
//! is cut into sheets that stand one below the other, and a far input is drawn again as a copy.

use std::collections::{BTreeMap, BTreeSet};

use dagre::graph::{Graph, GraphOptions};
use dagre::{EdgeLabel, LayoutOptions, NodeLabel};
use guest_ir::dump::{Category, NodeDump};
use serde::Serialize;

use crate::properties::{Indexed, inputs};

/// The page's style sheet sets the font that these measure.
const CHARACTER_WIDTH: f64 = 6.7;
const LINE_HEIGHT: f64 = 14.0;
const PADDING: f64 = 6.0;
const MARGIN: f64 = 12.0;
const LONGEST_CAPTION: usize = 22;
/// Heavier edges are kept shorter and straighter.
const CONTROL_WEIGHT: i32 = 4;
const HUB_WEIGHT: i32 = 16;
const MOST_NODES_ON_A_SHEET: usize = 100;

#[derive(Debug, Default, Serialize)]
pub struct Drawing {
    boxes: Vec<NodeBox>,
    edges: Vec<Edge>,
    #[serde(skip)]
    bottom: f64,
}

#[derive(Debug, Serialize)]
struct NodeBox {
    id: u32,
    caption: Vec<String>,
    /// The centre's x and y, then width and height.
    bounds: [i32; 4],
    /// It stands for a node on another sheet.
    is_copy: bool,
}

#[derive(Debug, Serialize)]
struct Edge {
    from: u32,
    to: u32,
    points: Vec<[i32; 2]>,
}

/// A node, and for a hub the neighbour beside which it is drawn this time.
type Place = (u32, Option<u32>);

/// Constants, parameters, the entry and the root, whose edges would cross everything.
fn is_hub(node: &NodeDump) -> bool {
    matches!(&*node.name, "Root" | "Start" | "Parm")
        || node.category == Category::Data && inputs(node).next().is_none()
}

/// Left to itself, dagre may break a loop at any edge and draw part of it upside down.
fn is_back_edge(indexed: &Indexed, input: u32, user: u32) -> bool {
    let is_loop = |node: &NodeDump| node.name.ends_with("Loop");
    indexed.node(user).is_some_and(|user| {
        let control = || indexed.node((*user.inputs.first()?)?);
        user.inputs.get(2) == Some(&Some(input))
            && (is_loop(user) || user.name == "Phi" && control().is_some_and(is_loop))
    })
}

impl Drawing {
    pub fn new(indexed: &Indexed) -> Self {
        let nodes = &indexed.graph.nodes;
        let links = nodes
            .iter()
            .flat_map(|user| inputs(user).map(move |(_, input)| (indexed.node(input), user)));
        let links: Vec<_> = links.filter_map(|(input, user)| Some((input?, user))).collect();
        let linked: BTreeSet<u32> =
            links.iter().flat_map(|(input, user)| [input.id, user.id]).collect();

        let mut own = inputs_first(indexed);
        own.retain(|node| !is_hub(node) || !linked.contains(&node.id));
        let mut sheets: Vec<Sheet> =
            (0..own.len().div_ceil(MOST_NODES_ON_A_SHEET)).map(|_| Sheet::default()).collect();
        let mut home = BTreeMap::new();
        for (index, node) in own.iter().enumerate() {
            let sheet = index * sheets.len() / own.len();
            home.insert(node.id, sheet);
            sheets[sheet].own.insert(node.id);
        }
        for (input, user) in links {
            // Between two hubs, as from the entry to a parameter, only the details show the edge.
            if let Some(&sheet) = home.get(&user.id).or(home.get(&input.id)) {
                let place = |node: &NodeDump, beside: &NodeDump| {
                    (node.id, is_hub(node).then_some(beside.id))
                };
                sheets[sheet].links.insert((place(input, user), place(user, input)));
            }
        }

        let mut drawing = Self::default();
        for sheet in sheets {
            drawing.add(indexed, &sheet);
        }
        drawing
    }

    fn add(&mut self, indexed: &Indexed, sheet: &Sheet) {
        let key = |place: Place| format!("{place:?}");
        let downwards = |from: Place, to: Place| {
            if is_back_edge(indexed, from.0, to.0) { (to, from) } else { (from, to) }
        };
        let ends = sheet.links.iter().flat_map(|&(from, to)| [from, to]);
        let places = sheet.own.iter().map(|&id| (id, None)).chain(ends);
        let captions: BTreeMap<Place, _> =
            places.map(|place| (place, caption(indexed, place.0))).collect();

        // Dagre breaks a cycle by reversing an edge, which may then run beside another.
        let mut graph =
            Graph::with_options(GraphOptions { directed: true, multigraph: true, compound: false });
        for (&place, caption) in &captions {
            let longest = caption.iter().map(|line| line.chars().count()).max().unwrap_or(0);
            let label = NodeLabel {
                width: longest as f64 * CHARACTER_WIDTH + 2.0 * PADDING,
                height: caption.len() as f64 * LINE_HEIGHT + PADDING,
                ..NodeLabel::default()
            };
            graph.set_node(key(place), Some(label));
        }
        for &(from, to) in &sheet.links {
            let is_control = [from.0, to.0]
                .iter()
                .all(|&id| indexed.node(id).is_some_and(|node| node.ty == "control"));
            let label = EdgeLabel {
                weight: match from.1.or(to.1) {
                    Some(_) => HUB_WEIGHT,
                    None if is_control => CONTROL_WEIGHT,
                    None => 1,
                },
                ..EdgeLabel::default()
            };
            let (upper, lower) = downwards(from, to);
            graph.set_edge(key(upper), key(lower), Some(label), None);
        }
        let options = LayoutOptions {
            nodesep: 12.0,
            edgesep: 6.0,
            ranksep: 22.0,
            marginx: MARGIN,
            marginy: MARGIN,
            ..LayoutOptions::default()
        };
        dagre::layout(&mut graph, Some(options));

        let top = self.bottom;
        let round = |length: f64| length.round() as i32;
        for (place, caption) in captions {
            let label = graph.node(&key(place)).expect("dagre keeps every node");
            let [x, y] = [label.x, label.y].map(|centre| centre.expect("dagre places every node"));
            self.bottom = self.bottom.max(top + y + label.height / 2.0 + 2.0 * MARGIN);
            self.boxes.push(NodeBox {
                id: place.0,
                caption,
                bounds: [x, top + y, label.width, label.height].map(round),
                is_copy: place.1.is_none() && !sheet.own.contains(&place.0),
            });
        }
        for &(from, to) in &sheet.links {
            let (upper, lower) = downwards(from, to);
            let route = graph.edge(&key(upper), &key(lower), None).expect("dagre keeps every edge");
            let points = route.points.iter().map(|point| [point.x, top + point.y].map(round));
            let mut points: Vec<_> = points.collect();
            if upper != from {
                points.reverse();
            }
            self.edges.push(Edge { from: from.0, to: to.0, points });
        }
    }
}

/// Puts each node soon after its inputs, whatever its number, so that few edges leave a sheet.
fn inputs_first<'a>(indexed: &Indexed<'a>) -> Vec<&'a NodeDump> {
    let (mut order, mut seen) = (Vec::new(), BTreeSet::new());
    let mut stack: Vec<_> = indexed.graph.nodes.iter().rev().map(|node| (node, false)).collect();
    while let Some((node, is_ready)) = stack.pop() {
        if is_ready {
            order.push(node);
        } else if seen.insert(node.id) {
            stack.push((node, true));
            let before =
                inputs(node).filter(|_| !is_hub(node)).filter_map(|(_, id)| indexed.node(id));
            stack.extend(before.map(|input| (input, false)));
        }
    }
    order
}

#[derive(Default)]
struct Sheet {
    own: BTreeSet<u32>,
    links: BTreeSet<(Place, Place)>,
}

fn caption(indexed: &Indexed, id: u32) -> Vec<String> {
    let node = indexed.node(id).expect("only nodes of the graph are placed");
    let detail = indexed.field_path(node).unwrap_or_else(|| node.detail.replace("java.lang.", ""));
    let mut lines = vec![format!("{id} {}", node.name)];
    match detail.char_indices().nth(LONGEST_CAPTION) {
        Some((cut, _)) => lines.push(format!("{}…", &detail[..cut])),
        None if detail.is_empty() => {}
        None => lines.push(detail),
    }
    lines
}
