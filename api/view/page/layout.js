// Lays out each open group on its own, with dagre, from the inside out. Items get `x`, `y`, `width`
// and `height` within their parents, ports get `x`, and links get `spans`: the upright stretches
// that they pass through.

'use strict';
/* global dagre, contentOf, linksOf */
/* exported layOut, setOpen, boundsOf */

const MARGIN = {side: 16, top: 40, bottom: 16};

function setOpen(group, isOpen) {
  group.isOpen = isOpen;
  for (let item = group; item; item = item.parent) item.content = null;
}

// Two hidden ends hold the ports above and below everything else.
function pinPorts(group, links, graph, keyOf) {
  const pin = (ports, near, join) => {
    if (ports.length === 0) return;
    graph.setNode(near, {width: 0, height: 0});
    for (const port of ports) join(keyOf(port), {weight: 50});
    for (const child of group.children) {
      if (!links.some((link) => link[near] === child)) join(keyOf(child), {weight: 0, minlen: 2});
    }
  };
  pin(group.flow.entries, 'to', (key, label) => graph.setEdge('to', key, label));
  pin(group.flow.exits, 'from', (key, label) => graph.setEdge(key, 'from', label));
}

function runDagre(group, links) {
  const graph = new dagre.graphlib.Graph().setGraph({nodesep: 24, edgesep: 10, ranksep: 26});
  const ends = [...group.flow.entries, ...group.children, ...group.flow.exits]
      .filter((end) => end.kind !== 'aside');
  const keyOf = (end) => `n${ends.indexOf(end)}`;
  for (const end of ends) {
    graph.setNode(keyOf(end), {width: end.width || 0, height: end.height || 0});
  }
  for (const link of links) graph.setEdge(keyOf(link.from), keyOf(link.to), {});
  pinPorts(group, links, graph, keyOf);
  if (ends.length > 0) dagre.layout(graph);

  for (const end of ends) {
    const {x, y, width, height} = graph.node(keyOf(end));
    Object.assign(end, {x: x - width / 2, y: y - height / 2});
  }
  for (const aside of group.children.filter((child) => child.kind === 'aside')) {
    const beside = ends.filter((end) => end.y < aside.height + 100 || aside.isOpen);
    [aside.x, aside.y] = [Math.max(0, ...beside.map((end) => end.x + end.width + 90)), 0];
  }
  // A link's points alternate between gaps and ranks. It must pass the whole height of each rank.
  const reachOfRank = (y) => Math.max(0, ...group.children
      .filter((child) => ends.includes(child) && Math.abs(child.y + child.height / 2 - y) < 1)
      .map((child) => child.height / 2));
  const span = (x, y) => ({x, top: y - reachOfRank(y), bottom: y + reachOfRank(y)});
  for (const link of links) {
    const points = graph.edge(keyOf(link.from), keyOf(link.to)).points.slice(1, -1);
    const [from, to] = [link.from, link.to].map((end) => graph.node(keyOf(end)));
    link.spans = [from, ...points.filter((_, i) => i % 2 === 1), to].map(({x, y}) => span(x, y));
  }
}

// Moves all that is in a group to within its margins, and gives it a size.
function enclose(group, links) {
  const ports = [...group.flow.entries, ...group.flow.exits];
  const spans = links.flatMap((link) => link.spans);
  const xs = [...spans, ...group.children].flatMap(({x, width}) => [x, x + (width || 0)]);
  const ys = group.children.flatMap(({y, height}) => [y, y + height]);
  const inner = Math.max(...xs) - Math.min(...xs);
  const top = MARGIN.top + (group.flow.entries.length > 0 ? 12 : 0);
  const bottom = MARGIN.bottom + (group.flow.exits.length > 0 ? 8 : 0);
  group.width = Math.max(inner + 2 * MARGIN.side, group.content.width);
  group.height = top + Math.max(...ys) - Math.min(...ys) + bottom;

  const [dx, dy] = [(group.width - inner) / 2 - Math.min(...xs), top - Math.min(...ys)];
  for (const end of [...ports, ...group.children]) [end.x, end.y] = [end.x + dx, end.y + dy];
  for (const each of spans) {
    Object.assign(each, {x: each.x + dx, top: each.top + dy, bottom: each.bottom + dy});
  }
  for (const {from, to, spans: own} of links) {
    if (from.isPort) Object.assign(own[0], {top: 0, bottom: group.content.height});
    if (to.isPort) Object.assign(own[own.length - 1], {top: group.height, bottom: group.height});
  }
}

// Where links meet an item: at its ports if it is open, and otherwise spread along its side.
function anchor(item, own, side) {
  const last = (link) => link.spans.length - 1;
  const [near, next] = side === 'exit' ?
    [(link) => link.spans[0], (link) => link.spans[1]] :
    [(link) => link.spans[last(link)], (link) => link.spans[last(link) - 1]];
  const step = Math.min(22, (item.width - 30) / own.length);
  own.sort((a, b) => next(a).x - next(b).x).forEach((link, i) => {
    const span = near(link);
    span.x = item.x + (item.isOpen ? link[side].x :
                                     item.width / 2 + (i - (own.length - 1) / 2) * step);
    if (side === 'exit') span.top = item.y + item.height;
    else span.bottom = item.y;
  });
}

function layOut(item) {
  if (item.content) return;
  item.content = contentOf(item);
  Object.assign(item, {width: item.content.width, height: item.content.height});
  if (!item.isOpen || item.children.length === 0) return;

  const links = linksOf(item).filter((link) => !link.isImplied);
  item.children.forEach(layOut);
  runDagre(item, links);
  enclose(item, links);
  for (const child of item.children) {
    anchor(child, links.filter((link) => link.from === child), 'exit');
    anchor(child, links.filter((link) => link.to === child), 'entry');
  }
}

// In the scene.
function boundsOf(item) {
  const bounds = {x: 0, y: 0, width: item.width, height: item.height};
  for (; item.parent; item = item.parent) {
    bounds.x += item.x;
    bounds.y += item.y;
  }
  return bounds;
}
