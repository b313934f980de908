// The links within a group: its edges, bundled by the children that they join. An edge that crosses
// the group's border passes through a port on it. None of this depends on what is folded.
//
// A group's `flow` has the edges `inner` to it, and its ports, `entries` and `exits`.

'use strict';
/* global childHolding */
/* exported linksOf */

// An end with more links than this keeps only those that no other path implies.
const MOST_LINKS_KEPT = 4;

function bundle(group) {
  const links = [];
  const byEnds = new Map();
  const add = (from, to, edge) => {
    if (!byEnds.has(from)) byEnds.set(from, new Map());
    let link = byEnds.get(from).get(to);
    if (!link) {
      link = {from, to, edges: [], waits: true};
      byEnds.get(from).set(to, link);
      links.push(link);
    }
    link.edges.push(edge);
    link.waits = link.waits && edge.isControl;
    link.isOnPath = link.isOnPath || edge.isOnPath;
    link.isNeeded = link.isNeeded || (edge.to.isNeeded && (edge.from.isNeeded || edge.from.isFed));
  };
  for (const child of group.children) {
    if (child.children) child.flow = {inner: [], entries: [], exits: []};
  }
  for (const edge of group.flow.inner) {
    const [from, to] = [childHolding(group, edge.from), childHolding(group, edge.to)];
    if (from === to) from.flow.inner.push(edge);
    else add(from, to, edge);
  }
  for (const port of group.flow.entries) {
    for (const edge of port.edges) add(port, childHolding(group, edge.to), edge);
  }
  for (const port of group.flow.exits) {
    for (const edge of port.edges) add(childHolding(group, edge.from), port, edge);
  }
  return links;
}

// The ends in an order in which links go forward, as far as cycles allow. `ends` settles ties.
function sortEnds(ends, links) {
  const waiting = new Map(ends.map((end) => [end, 0]));
  const adjust = (end, change) => waiting.has(end) && waiting.set(end, waiting.get(end) + change);
  for (const link of links) adjust(link.to, 1);
  const sorted = [];
  while (waiting.size > 0) {
    const left = [...waiting.keys()];
    const next = left.find((end) => waiting.get(end) === 0) || left[0];
    waiting.delete(next);
    sorted.push(next);
    for (const link of links) if (link.from === next) adjust(link.to, -1);
  }
  return sorted;
}

// Gradients take a value from every layer, and a training flag goes to many. Such links would bury
// the picture, so they are drawn only for the chosen item. So are those that close a cycle.
function markImplied(ends, links) {
  const position = new Map(ends.map((end, i) => [end, i]));
  const outgoing = new Map(ends.map((end) => [end, []]));
  const incoming = new Map(ends.map((end) => [end, []]));
  for (const link of links) {
    link.isImplied = position.get(link.to) < position.get(link.from);
    if (link.isImplied) continue;
    outgoing.get(link.from).push(link);
    incoming.get(link.to).push(link);
  }
  const reach = new Map();
  for (const end of [...ends].reverse()) {
    const own = outgoing.get(end);
    const beyond = new Set(own.flatMap((link) => [...reach.get(link.to)]));
    for (const link of own) {
      const isCrowded = Math.max(own.length, incoming.get(link.to).length) > MOST_LINKS_KEPT;
      link.isImplied = isCrowded && beyond.has(link.to) && !link.isOnPath;
    }
    for (const link of own) beyond.add(link.to);
    reach.set(end, beyond);
  }
}

function addPorts(link) {
  const {from, to, edges} = link;
  if (to.children) {
    link.entry = {isPort: true, edges};
    to.flow.entries.push(link.entry);
  }
  if (from.children) {
    // Links that carry the same values leave together.
    const key = [...new Set(edges.map((edge) => edge.from.id))].sort().join();
    link.exit = from.flow.exits.find((port) => port.key === key);
    if (!link.exit) from.flow.exits.push(link.exit = {isPort: true, key, edges: []});
    link.exit.edges = link.exit.edges.concat(edges);
  }
}

// Those of its parent must have been asked for.
function linksOf(group) {
  if (!group.links) {
    const links = bundle(group);
    const ends = [...group.flow.entries, ...group.children, ...group.flow.exits];
    markImplied(sortEnds(ends, links), links);
    for (const link of links) if (!link.isImplied) addPorts(link);
    group.links = links;
  }
  return group.links;
}
