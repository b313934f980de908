// Draws what is unfolded, as SVG. Users' text only ever becomes text nodes.

'use strict';
/* global BOX, boundsOf, countOf, textWidth, tintOf */
/* exported drawScene, visibleItem */

const MOST_LINKS_SHOWN_FOR_CHOICE = 200;

function shape(parent, tag, attributes, text) {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  if (text) element.textContent = text;
  return parent.appendChild(element);
}

function classes(flags, ...always) {
  return always.concat(Object.keys(flags).filter((name) => flags[name])).join(' ');
}

// The item, or the outermost folded group around it.
function visibleItem(item) {
  let visible = item;
  for (let group = item.parent; group; group = group.parent) if (!group.isOpen) visible = group;
  return visible;
}

function drawWire(parent, spans, hasHead, style) {
  let path = `M${spans[0].x} ${spans[0].top}V${spans[0].bottom}`;
  const tip = spans[spans.length - 1];
  spans.slice(1).forEach((span, i) => {
    const {x, bottom} = spans[i];
    const [top, end] = [span.top, span.bottom].map((y) => (
      span === tip && hasHead ? Math.min(y, tip.bottom - 5) : y));
    const pull = (top - bottom) / 2;
    path += `C${x} ${bottom + pull} ${span.x} ${top - pull} ${span.x} ${top}V${end}`;
  });
  const wire = shape(parent, 'g', {class: style});
  shape(wire, 'path', {class: 'line', d: path});
  if (hasHead) shape(wire, 'path', {class: 'head', d: `M${tip.x} ${tip.bottom}l-3.5 -6.5h7z`});
}

// From one box's right side to another's, wide of those between.
function drawArc(parent, from, to, style) {
  const [[x1, y1], [x2, y2]] = [from, to].map(({x, y, width}) => [x + width, y + BOX.head - 4]);
  const x = Math.max(x1, x2) + 30 + 7 * Math.sqrt(Math.abs(y2 - y1));
  const wire = shape(parent, 'g', {class: style});
  shape(wire, 'path', {class: 'line', d: `M${x1} ${y1}C${x} ${y1} ${x} ${y2} ${x2 + 8} ${y2}`});
  shape(wire, 'path', {class: 'head', d: `M${x2 + 2} ${y2}l6.5 -3.5v7z`});
}

function drawBadge(box, text, style, right, y) {
  const width = textWidth(text, '') + 12;
  const badge = shape(box, 'g', {class: `badge ${style}`});
  shape(badge, 'rect', {x: right - width, y: y - 7.5, width, height: 15, rx: 7.5});
  shape(badge, 'text', {x: right - width / 2, y: y + 3.5}, text);
  return badge;
}

function statusOf(item) {
  if (item.isMissing) return ['not fed', 'alarm'];
  if (item.isOpen) return null;
  if (item.isTrouble || item.defect) return ['cannot run', item.isTrouble ? 'alarm' : ''];
  if (item.isFed) return ['fed', 'good'];
  return item.isWanted ? ['requested', 'wanted'] : null;
}

function drawBadges(box, item) {
  const status = statusOf(item);
  if (status) drawBadge(box, ...status, item.width + 8, -2);
  const implied = item.parent.links.filter((link) => link.isImplied);
  for (const [end, word, y] of [['to', 'in', -2], ['from', 'out', item.height + 5]]) {
    const count = implied.filter((link) => link[end] === item).length;
    if (count < 2) continue;
    const text = `+${count} ${word}`;
    const badge = drawBadge(box, text, 'links', textWidth(text, '') + 4, y);
    shape(badge, 'title', {}, `Choose this box to see ${countOf(count, 'more link')}`);
  }
}

function drawText(box, item) {
  for (const {left, leftStyle, right, rightStyle, indent, y} of item.content.lines) {
    shape(box, 'text', {class: leftStyle, x: BOX.padding + indent, y}, left);
    if (right) shape(box, 'text', {class: `${rightStyle} right`, x: item.width - 10, y}, right);
  }
}

function drawBox(parent, item, view) {
  const {width, content: {height, dividerY}, isOpen} = item;
  const isGroup = Boolean(item.children);
  const box = shape(parent, 'g', {
    'class': classes({
      'open': isOpen,
      'folded': isGroup && !isOpen,
      'on-path': item.isOnPath,
      'missing': item.isMissing,
      'defective': item.isTrouble && !isOpen,
      'unneeded': view.hasRun && !item.isNeeded && !item.isFed && !item.isWanted,
      'chosen': item === view.chosen,
      'match': view.matches.has(item),
    }, 'box', tintOf(item)),
    'role': 'button',
    'tabindex': 0,
    'aria-label': isGroup ? item.label : item.name,
  });
  box.item = item;
  shape(box, 'title', {}, isGroup ? item.label : `${item.name}\n${item.op}: ${item.result}`);
  if (isGroup) box.setAttribute('aria-expanded', Boolean(isOpen));
  if (isGroup && !isOpen) shape(box, 'rect', {class: 'sheet', x: 3, y: 3, width, height, rx: 7});
  shape(box, 'rect', {class: 'frame', width, height, rx: 7});
  if (isGroup) {
    shape(box, 'path', {class: 'chevron', d: isOpen ? 'M12 11l4 4l4 -4' : 'M14 9l4 4l-4 4'});
  } else {
    shape(box, 'rect', {class: 'stripe', x: 3.5, y: 5, width: 3, height: height - 10, rx: 1.5});
  }
  if (dividerY) shape(box, 'path', {class: 'divider', d: `M12 ${dividerY}H${width - 10}`});
  drawText(box, item);
  drawBadges(box, item);
}

function drawContents(parent, group, view) {
  const touchesChoice = (edge) => view.chosenEdges.has(edge);
  for (const link of group.links || []) {
    if (link.isImplied) continue;
    const style = classes({
      'waits': link.waits,
      'on-path': link.isOnPath,
      'unneeded': view.hasRun && !link.isNeeded,
      'chosen': view.chosenEdges.size > 0 && link.edges.some(touchesChoice),
    }, 'wire');
    drawWire(parent, link.spans, !link.to.isPort && !link.to.isOpen, style);
  }
  for (const child of group.children) {
    const place = shape(parent, 'g', {transform: `translate(${child.x} ${child.y})`});
    if (child.isOpen) {
      const {width, height} = child;
      const style = `backdrop ${child.kind} ${tintOf(child)}`;
      shape(place, 'rect', {class: style, width, height, rx: 9});
      drawContents(place, child, view);
    }
    drawBox(place, child, view);
  }
}

// The edges of the links that have no place in the layout, among the groups that are open.
function impliedEdges(group) {
  const own = (group.links || []).filter((link) => link.isImplied).flatMap((link) => link.edges);
  return own.concat(group.children.filter((child) => child.isOpen).flatMap(impliedEdges));
}

function drawImplied(parent, root, view) {
  const drawn = new Set();
  for (const edge of impliedEdges(root)) {
    const isShown = view.chosenEdges.has(edge) && drawn.size < MOST_LINKS_SHOWN_FOR_CHOICE;
    if (!isShown && !edge.isOnPath) continue;
    const [from, to] = [edge.from, edge.to].map((node) => boundsOf(visibleItem(node)));
    const key = [from.x, from.y, to.x, to.y, edge.isOnPath].join();
    if (drawn.has(key)) continue;
    drawn.add(key);
    drawArc(parent, from, to,
        classes({'on-path': edge.isOnPath, 'waits': edge.isControl}, 'wire chosen implied'));
  }
}

// `chosen` is an item or null, and `matches` are items too; all may be folded away.
function drawScene(model, chosen, matches) {
  const view = {
    hasRun: model.hasRun,
    chosen: chosen && visibleItem(chosen),
    matches: new Set(matches.map(visibleItem)),
    chosenEdges: new Set(),
  };
  const isChosen = (item) => Boolean(item) && (item === view.chosen || isChosen(item.parent));
  for (const edge of chosen && !view.chosen.isOpen ? model.root.flow.inner : []) {
    if (isChosen(edge.from) !== isChosen(edge.to)) view.chosenEdges.add(edge);
  }
  const scene = document.getElementById('scene');
  scene.replaceChildren();
  drawImplied(scene, model.root, view);
  drawContents(scene, model.root, view);
}
