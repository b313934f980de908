// The page's state, and what changes it.

'use strict';
/* global Camera, boundsOf, boxOf, drawScene, layOut, readModel, search, setOpen, showDetails,
          showResults, tintOf, visibleItem */

const MOST_BOXES_AT_FIRST = 28;
const MOST_BOXES_UNFOLDED_AT_ONCE = 600;

function visibleUnder(group) {
  return group.children.flatMap((item) => (item.isOpen ? [item, ...visibleUnder(item)] : item));
}

function foldedUnder(root) {
  return visibleUnder(root).filter((item) => item.children && !item.isOpen);
}

// Gradients, optimisers and initialisers, which would bury the model.
function isBackground(group) {
  return group.isHub || group.kind === 'aside' || (group.size > 12 && tintOf(group) === 'state');
}

// Level by level while all of one fits, and otherwise only a scope that is most of what is left.
function openAtFirst(root) {
  for (;;) {
    const visible = visibleUnder(root);
    const folded = foldedUnder(root)
        .filter((group) => !isBackground(group) || visible.length === 1);
    const total = (groups, measure) => groups.reduce((sum, group) => sum + measure(group), 0);
    const fits = (groups) => groups.length > 0 &&
        visible.length + total(groups, (group) => group.children.length) <= MOST_BOXES_AT_FIRST;
    const hidden = total(folded, (group) => group.size);
    const dominant = folded.filter((group) => 2 * group.size > hidden && group.kind === 'scope' );
    const opened = [folded.filter((group) => group.kind !== 'section'), dominant].find(fits);
    if (!opened) return;
    for (const group of opened) setOpen(group, true);
  }
}

class Viewer {
  constructor(model) {
    Object.assign(this, {model, chosen: null, matches: [], nextMatch: 0});
    this.camera = new Camera(document.getElementById('canvas'), document.getElementById('scene'));
    openAtFirst(model.root);
    this.choose(null);
    this.camera.fitLegibly(boundsOf(model.root));
    if (model.paths.length > 0) this.camera.reveal(boundsOf(visibleItem(model.paths[0][0])));
  }

  draw() {
    layOut(this.model.root);
    drawScene(this.model, this.chosen && boxOf(this.chosen), this.matches.map(boxOf));
  }

  choose(item) {
    this.chosen = item;
    showDetails(this.model, item);
    this.draw();
  }

  // The group's title stays where it was.
  toggle(group) {
    const before = boundsOf(group);
    setOpen(group, !group.isOpen);
    this.choose(group);
    const after = boundsOf(group);
    const {scale} = this.camera;
    this.camera.pan((before.x + (before.width - after.width) / 2 - after.x) * scale,
        (before.y - after.y) * scale);
  }

  goTo(node) {
    const box = boxOf(node);
    for (let group = box.parent; group; group = group.parent) {
      if (!group.isOpen) setOpen(group, true);
    }
    this.choose(node);
    this.camera.reveal(boundsOf(box));
  }

  setAllOpen(groups, isOpen) {
    for (const group of groups) setOpen(group, isOpen);
    this.draw();
    this.camera.fitLegibly(boundsOf(this.model.root));
  }

  // The background waits until there is nothing else.
  unfoldLevel() {
    const folded = foldedUnder(this.model.root);
    const ordinary = folded.filter((group) => !isBackground(group));
    let boxes = 0;
    this.setAllOpen((ordinary.length > 0 ? ordinary : folded).filter((group) => (
      (boxes += group.children.length) <= MOST_BOXES_UNFOLDED_AT_ONCE)), true);
  }

  foldLevel() {
    this.setAllOpen(visibleUnder(this.model.root)
        .filter((item) => item.isOpen && !item.children.some((child) => child.isOpen)), false);
  }

  find(query) {
    this.matches = search(this.model, query);
    this.nextMatch = 0;
    showResults(query, this.matches);
    this.draw();
  }

  goToNextMatch() {
    if (this.matches.length > 0) this.goTo(this.matches[this.nextMatch++ % this.matches.length]);
  }

  activate(element) {
    const box = element.closest('.box');
    if (box && box.item.children) this.toggle(box.item);
    else this.choose(box && box.item);
  }
}

function listen(viewer) {
  const on = (id, type, handle) => document.getElementById(id).addEventListener(type, handle);
  const field = document.getElementById('search');
  const commands = new Map();
  for (const [id, keys, command] of [
    ['unfold', [']'], () => viewer.unfoldLevel()],
    ['fold', ['['], () => viewer.foldLevel()],
    ['fit', ['0'], () => viewer.camera.fit(boundsOf(viewer.model.root))],
    ['zoom-out', ['-'], () => viewer.camera.zoom(1 / 1.25)],
    ['zoom-in', ['+', '='], () => viewer.camera.zoom(1.25)],
    ['home', ['Escape'], () => viewer.choose(null)],
    ['search', ['/'], () => field.focus()],
  ]) {
    on(id, 'click', command);
    for (const key of keys) commands.set(key, command);
  }
  document.addEventListener('keydown', (event) => {
    const isOurs = event.target !== field && !event.ctrlKey && !event.metaKey;
    if (!isOurs || !commands.has(event.key)) return;
    event.preventDefault();
    commands.get(event.key)();
  });

  on('canvas', 'click', (event) => viewer.camera.wasDragged || viewer.activate(event.target));
  on('canvas', 'keydown', ({key, target}) => {
    if (key !== 'Enter' || !target.item) return;
    viewer.activate(target);
    [...document.querySelectorAll('.box')].find((box) => box.item === target.item).focus();
  });
  on('search', 'input', () => viewer.find(field.value));
  on('search', 'keydown', (event) => event.key === 'Enter' && viewer.goToNextMatch());
  document.querySelector('aside').addEventListener('click', (event) => {
    const row = event.target.closest('button.row');
    if (row) viewer.goTo(row.item);
  });
}

document.addEventListener('DOMContentLoaded', () => {
  const model = readModel(JSON.parse(document.getElementById('graph').textContent));
  document.title = `${model.title} – Sluice`;
  document.getElementById('home').textContent = model.title;
  listen(new Viewer(model));
});
