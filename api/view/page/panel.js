// The side panel: the summary, the chosen item, and the results of a search. Users' text only ever
// becomes text nodes. A button's `item` is what a click on it goes to.

'use strict';
/* global commonestOps, countOf, nodesUnder, placeOf */
/* exported showDetails, showResults, search */

const MOST_ROWS = 50;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), {className});
  made.append(...children);
  return made;
}

function textRow([left, right], tag = 'div') {
  return element(tag, 'row', element('span', '', left), element('span', '', String(right)));
}

function nodeRow(node, note = node.result || node.op, name = node.name) {
  return Object.assign(textRow([name, note], 'button'), {item: node});
}

function rowsOf(items, describe) {
  const rest = items.length - MOST_ROWS;
  const rows = items.slice(0, MOST_ROWS).map((item) => describe(item));
  if (rest > 0) rows.push(element('p', 'faint', `and ${rest.toLocaleString('en')} more`));
  return rows;
}

function section(title, items, describe) {
  return items.length > 0 ? [element('h3', '', title), ...rowsOf(items, describe)] : [];
}

// The line, with the word at its column marked. Columns count bytes.
function excerptOf({excerpt, frames: [{column}]}) {
  const bytes = new TextEncoder().encode(excerpt);
  const start = new TextDecoder().decode(bytes.slice(0, Math.max(0, column - 1))).length;
  const word = column > 0 ? excerpt.slice(start).match(/^(\w+|[^\w\s]?)/u)[0] : '';
  return element('pre', '', excerpt.slice(0, start).trimStart(), element('mark', '', word),
      excerpt.slice(start + word.length));
}

function sourceOf({site}) {
  if (!site) return [];
  const [{file, line}, ...callers] = site.frames;
  const parts = [element('p', 'faint', line > 0 ? `${file}:${line}` : file)];
  if (site.excerpt) parts.push(excerptOf(site));
  return parts.concat(rowsOf(callers, (frame) => textRow([
    `called from ${frame.caller}`,
    frame.file.split('/').pop() + (frame.line > 0 ? `:${frame.line}` : '')])));
}

function missingFeed(path) {
  const [feed] = path;
  const advice = feed.attributes.filter(([name]) => name === 'help');
  const steps = element('details', '',
      element('summary', '', `needed by ${path[path.length - 1].name}, ` +
                             `in ${countOf(path.length - 1, 'step')}`),
      ...rowsOf(path.slice(1), (node) => nodeRow(node, node.op)));
  return element('div', 'problem', nodeRow(feed), ...sourceOf(feed),
      ...advice.map(([, help]) => element('p', '', `help: ${help}`)),
      path.length > 1 ? steps : '');
}

function summaryOfCheck(model) {
  if (!model.hasRun) return [];
  const count = model.paths.length;
  const headline = count === 0 ? 'Every placeholder that the run needs is fed' :
    `The run needs ${countOf(count, 'placeholder')} that ${count === 1 ? 'was' : 'were'} not fed`;
  return [element('h2', '', headline), ...rowsOf(model.paths, missingFeed)];
}

function summaryOf(model) {
  const {nodes} = model;
  const troubles = [...new Map(nodes.filter((node) => node.isTrouble).reverse()
      .map((node) => [node.defect, node])).values()].reverse();
  const count = (predicate, noun) => countOf(nodes.filter(predicate).length, noun);
  const stateOf = (node) => (node.isMissing && 'not fed') || (node.isFed && 'fed') || undefined;
  return [
    ...summaryOfCheck(model),
    ...section('Cannot run', troubles, (node) => element('div', 'problem', nodeRow(node, node.op),
        element('p', '', node.defect))),
    ...section('Fetches and targets', nodes.filter((node) => node.isWanted), nodeRow),
    ...section('Inputs', nodes.filter((node) => node.isInput && !node.isSetAside),
        (node) => nodeRow(node, [node.result, stateOf(node)].filter(Boolean).join(', '))),
    element('h3', '', 'Graph'),
    element('p', '', `${countOf(nodes.length, 'node')}, with ` +
        `${count((node) => node.isVariable, 'variable')} and ` +
        `${count((node) => node.isConstant, 'constant')}, which are listed in their users’ boxes.`),
    element('p', 'faint', 'Click a stack of boxes to unfold it, and its title to fold it again. ' +
        'Drag or scroll to move; pinch, or scroll with Ctrl, to zoom.'),
    ...section('Commonest ops', commonestOps(nodesUnder(model.root)
        .filter((node) => !node.isSetAside)).slice(0, 12), textRow),
  ];
}

function detailsOfNode(node) {
  const suffixed = (name, output) => (output > 0 ? `${name}:${output}` : name);
  const problems = [node.defect, node.isMissing && 'The run needs this, and it was not fed.'];
  return [
    element('h2', '', node.name),
    element('p', '', `${node.op}: ${node.result}`),
    ...problems.filter(Boolean).map((text) => element('p', 'problem', text)),
    ...(node.site ? [element('h3', '', 'Defined at'), ...sourceOf(node)] : []),
    ...section('Inputs', node.inputs, ({node: source, output}) => (source.origin ?
      nodeRow(source.origin) :
      nodeRow(source, source.types[output], suffixed(source.name, output)))),
    ...section('Waits for', node.controls, (source) => nodeRow(source, source.op)),
    ...section('Outputs', node.types.length > 1 ? [...node.types.entries()] : [],
        ([output, type]) => textRow([`:${output}`, type])),
    ...section('Used by', node.users, (user) => nodeRow(user, user.op)),
    ...section('Attributes', node.attributes.filter(([name]) => name !== 'op_in_file'), textRow),
  ];
}

function detailsOfGroup(group) {
  const nodes = nodesUnder(group);
  const members = new Set(nodes);
  const sources = nodes.flatMap((node) => node.inputs.map((input) => input.node));
  const distinct = (items) => [...new Set(items)];
  const isOutside = (node) => !members.has(node) && !node.origin;
  return [
    element('h2', '', group.label),
    element('p', '', countOf(group.size, 'op')),
    ...section('Inputs', distinct(sources.filter(isOutside)), nodeRow),
    ...section('Outputs', nodes.filter((node) => node.users.some(isOutside)), nodeRow),
    ...section('Variables', distinct(sources.map((source) => source.origin))
        .filter((origin) => origin && origin.isVariable), nodeRow),
    ...section('Ops', commonestOps(nodes), textRow),
  ];
}

function showDetails(model, item) {
  const describe = item && item.children ? detailsOfGroup : detailsOfNode;
  const details = document.getElementById('details');
  details.replaceChildren(...(item ? describe(item) : summaryOf(model)));
  details.scrollTop = 0;
}

// The nodes that have every word of `query`. Exact names come first, and what is set aside last.
function search(model, query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length === 0) return [];
  const rank = (node) => (node.name.toLowerCase() === words.join(' ') ? 0 : 1 + node.isSetAside);
  return model.nodes.filter((node) => {
    node.words = node.words || [node.name, node.op, node.result, placeOf(node),
      node.site ? node.site.excerpt : ''].join('\n').toLowerCase();
    return words.every((word) => node.words.includes(word));
  }).sort((a, b) => rank(a) - rank(b));
}

function showResults(query, nodes) {
  const results = document.getElementById('results');
  results.hidden = query.trim() === '';
  results.replaceChildren(element('h3', '', countOf(nodes.length, 'result')),
      ...rowsOf(nodes, (node) => nodeRow(node, node.op)));
}
