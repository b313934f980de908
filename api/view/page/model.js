// The graph, from the rows that page.cc writes. An item is a node or a group of items.

'use strict';
/* exported readModel, childHolding, boxOf, nodesUnder, commonestOps, placeOf, countOf */

function readNode(row, id, text, sites) {
  const [name, label, op, result, flagText, group, origin, host, site, defect, types, inputs,
    controls, attributes] = row;
  const flags = text(flagText);
  return {
    id,
    position: id,
    name: text(name),
    label: text(label),
    op: text(op),
    result: text(result),
    site: sites[site],
    defect: text(defect),
    types: types.map(text),
    attributes: attributes.map((pair) => pair.map(text)),
    isWanted: flags.includes('w'),
    isNeeded: flags.includes('n'),
    isFed: flags.includes('f'),
    isOnPath: flags.includes('p'),
    isSetAside: flags.includes('s'),
    isVariable: flags.includes('v'),
    isConstant: flags.includes('c'),
    isInput: flags.includes('i'),
    isMissing: false,
    users: new Set(),
    // These five are numbers until all the items exist.
    parent: group,
    origin,
    host,
    inputs,
    controls,
  };
}

// Gives each group its children, the mean position of its nodes, and what holds of any of them.
function fillGroups(nodes) {
  for (const node of nodes) {
    for (let item = node; item.parent; item = item.parent) {
      const group = item.parent;
      if (item === node || item.size === 1) group.children.push(item);
      group.size += 1;
      group.position += (node.id - group.position) / group.size;
      for (const mark of ['isWanted', 'isNeeded', 'isOnPath', 'isTrouble']) {
        group[mark] = group[mark] || node[mark];
      }
    }
  }
}

function readModel(data) {
  const text = (number) => data.texts[number];
  const sites = data.sites.map(([excerpt, frames]) => ({
    excerpt: text(excerpt),
    frames: frames.map(([caller, file, line, column]) => (
      {caller: text(caller), file: text(file), line, column})),
  }));
  const groups = data.groups.map(([kind, label, parent, isHub]) => (
    {kind: text(kind), label: text(label), parent, isHub, children: [], size: 0, position: 0}));
  const nodes = data.nodes.map((row, id) => readNode(row, id, text, sites));

  for (const item of groups.concat(nodes)) item.parent = groups[item.parent];
  for (const node of nodes) {
    node.origin = nodes[node.origin];
    node.host = nodes[node.host];
    // Most models have savers that Sluice cannot run, and that no run needs.
    node.isTrouble = Boolean(node.defect) && (data.hasRun ? node.isNeeded : !node.isSetAside);
    node.inputs = node.inputs.filter(([id]) => id >= 0)
        .map(([id, output]) => ({node: nodes[id], output}));
    node.controls = node.controls.filter((id) => id >= 0).map((id) => nodes[id]);
    for (const source of node.inputs.map((input) => input.node).concat(node.controls)) {
      source.users.add(node);
    }
  }
  // These include the ways into and out of regions.
  for (const [from, to] of data.edges) nodes[from].users.add(nodes[to]);
  for (const node of nodes) node.users = [...node.users];
  fillGroups(nodes);
  for (const group of groups) group.children.sort((a, b) => a.position - b.position);

  const paths = data.paths.map((path) => path.map((id) => nodes[id]));
  for (const [missing] of paths) missing.isMissing = true;
  const root = groups[0];
  root.isOpen = true;
  root.flow = {
    inner: data.edges.map(([from, to, isControl, isOnPath]) => (
      {from: nodes[from], to: nodes[to], isControl, isOnPath})),
    entries: [],
    exits: [],
  };
  return {title: text(data.title) || 'Graph', hasRun: data.hasRun, nodes, groups, root, paths};
}

// The child of `group` that is `item` or holds it.
function childHolding(group, item) {
  while (item.parent !== group) item = item.parent;
  return item;
}

// The item whose box stands for `item`: itself, or for an attached node, a node that lists it.
function boxOf(item) {
  return item.host || item;
}

function nodesUnder(item, nodes = []) {
  if (!item.children) nodes.push(item);
  for (const child of item.children || []) nodesUnder(child, nodes);
  return nodes;
}

// Pairs of an op and its count, the commonest first.
function commonestOps(nodes) {
  const counts = new Map();
  for (const {op} of nodes) counts.set(op, (counts.get(op) || 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1]);
}

// "resnet.cc:62", or nothing for a node from a file that has no lines.
function placeOf(node) {
  const frame = node.site && node.site.frames[0];
  return frame && frame.line > 0 ? `${frame.file.split('/').pop()}:${frame.line}` : '';
}

function countOf(count, noun) {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}
