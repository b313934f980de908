// What a box says, and how large that makes it.

'use strict';
/* global commonestOps, countOf, nodesUnder, placeOf */
/* exported contentOf, tintOf, textWidth, BOX */

const BOX = {padding: 12, head: 24, row: 15, minWidth: 120, maxWidth: 350, gap: 16, chevron: 15};
const MOST_ATTACHED_ROWS = 3;

// The first that matches the name of an op or a layer gives its colour.
const TINTS = [
  ['normalization', /norm(?!al$)|softmax/i],
  ['contraction', /conv(?!ert)|mat_?mul|gemm|einsum|dense|lstm|gru|attention/i],
  ['state', /assign|apply|update|gradients|adam|sgd|rms_?prop|train_?op/i],
  ['activation', /elu|sigmoid|tanh|silu|swish|softplus|dropout/i],
  ['reduction', /pool|mean|sum|reduce|argm|entropy|loss/i],
];

function tintOfName(name) {
  return (TINTS.find(([, pattern]) => pattern.test(name)) || [''])[0];
}

// What a group is made of: a section's layers, or anything else's ops. The coloured come first.
function partsOf(group) {
  const kindsIn = (item) => {
    if (item.kind === 'section') return item.children.flatMap(kindsIn);
    return item.children && group.kind === 'section' ?
      {op: item.label.replace(/_\d+$/, '')} : nodesUnder(item);
  };
  if (!group.parts) {
    const names = commonestOps(group.children.flatMap(kindsIn)).map(([name]) => name);
    group.parts = [...new Set([...names.filter(tintOfName), ...names])].slice(0, 3);
  }
  return group.parts;
}

function tintOf(item) {
  if (item.isInput) return 'input';
  if (!item.children) return item.parent.kind === 'control' ? 'control' : tintOfName(item.op);
  if (item.kind === 'scope') return tintOfName(item.label) || tintOfName(partsOf(item)[0]);
  return item.kind === 'section' ? tintOfName(partsOf(item)[0]) : item.kind;
}

const textWidth = (() => {
  const context = document.createElement('canvas').getContext('2d');
  const fonts = new Map();
  return (text, style) => {
    if (!fonts.has(style)) {
      const sample = document.createElementNS('http://www.w3.org/2000/svg', 'text');
      sample.setAttribute('class', style);
      document.getElementById('canvas').append(sample);
      const {fontWeight, fontSize, fontFamily} = getComputedStyle(sample);
      fonts.set(style, `${fontWeight} ${fontSize} ${fontFamily}`);
      sample.remove();
    }
    context.font = fonts.get(style);
    return context.measureText(text).width;
  };
})();

// Names differ at both ends, so the middle is what goes.
function shortened(text, style, width) {
  const letters = [...text];
  let shown = letters.length > 200 ? null : text;
  for (let kept = Math.min(letters.length, 64) >> 1; kept > 1; --kept) {
    if (shown !== null && textWidth(shown, style) <= width + 0.5) break;
    shown = `${letters.slice(0, kept).join('')}…${letters.slice(1 - kept).join('')}`;
  }
  return shown;
}

function attachedRows(node) {
  const origins = new Set(node.inputs.map((input) => input.node.origin).filter(Boolean));
  const listed = [...origins].filter((origin) => !origin.name.startsWith('_sluice/'));
  if (listed.length > MOST_ATTACHED_ROWS) {
    const variables = listed.filter((origin) => origin.isVariable).length;
    const counts = [[variables, 'variable'], [listed.length - variables, 'constant']];
    return [[counts.filter(([count]) => count > 0).map((pair) => countOf(...pair)).join(', '), '']];
  }
  return listed.map((origin) => [
    origin.isVariable ? origin.name.split('/').pop() : 'constant', origin.result]);
}

// Each row is a text and its style on the left, and the same on the right.
function rowsOfNode(node) {
  const name = node.label.toLowerCase() === node.op.toLowerCase() ? '' : node.label;
  const head = node.isInput || node.isWanted ? [node.label, node.op] : [node.op, name];
  const rows = [[head[0], 'title', head[1], '']];
  if (node.result || placeOf(node)) rows.push([node.result, 'type', placeOf(node), '']);
  const attached = attachedRows(node).map(([label, type]) => [label, '', type, 'type']);
  return {rows: rows.concat(attached), divider: attached.length > 0 ? rows.length : 0};
}

// The type of what leaves a group, if it is one value, and what it is made of.
function rowsOfGroup(group) {
  const rows = [[group.label, 'title', countOf(group.size, 'op'), '']];
  if (group.isOpen || group.size === 0) return {rows};
  const ops = partsOf(group).reduce((list, part) => (
    list.length + part.length < 40 ? `${list}, ${part}` : list));
  const leaving = group.flow.exits.flatMap((port) => port.edges);
  const sources = new Set(leaving.filter((edge) => !edge.isControl).map((edge) => edge.from));
  const result = sources.size === 1 ? [...sources][0].result : '';
  const isKnown = result.includes('[') && !result.includes('...');
  rows.push(isKnown ? [result, 'type', ops, ''] : [ops, '', '', '']);
  return {rows};
}

function contentOf(item) {
  const {rows, divider} = item.children ? rowsOfGroup(item) : rowsOfNode(item);
  const room = BOX.maxWidth - 2 * BOX.padding - BOX.gap;
  let width = BOX.minWidth;
  const lines = rows.map(([left, leftStyle, right, rightStyle], i) => {
    const indent = i === 0 && item.children ? BOX.chevron : 0;
    const spared = Math.min(textWidth(right, rightStyle), room * 0.4);
    left = shortened(left, leftStyle, room - indent - spared);
    const taken = indent + textWidth(left, leftStyle);
    right = shortened(right, rightStyle, room - taken);
    width = Math.max(width, 2 * BOX.padding + taken + BOX.gap + textWidth(right, rightStyle));
    const y = BOX.head - 6 + i * BOX.row + (divider && i >= divider ? 6 : 0);
    return {left, leftStyle, right, rightStyle, indent, y};
  });
  return {
    lines,
    width: Math.ceil(width),
    height: lines[lines.length - 1].y + 8,
    dividerY: divider ? lines[divider].y - 14 : 0,
  };
}
