// Uses a graph's page as a person would. The address's fragment names the scenario.

'use strict';

const MARKUP_NAME = '<img src=x onerror="hit()"> &lt; \x3c!-- \\N\\"; <b>';
const faults = [];
window.hit = () => faults.push('a name was run as code');
window.addEventListener('error', (event) => faults.push(event.message));
document.addEventListener('securitypolicyviolation', () => faults.push('something was fetched'));

const all = (selector) => [...document.querySelectorAll(selector)];
const names = (selector = '.box') => all(selector).map((box) => box.getAttribute('aria-label'));
const box = (name) => all('.box').find((each) => each.getAttribute('aria-label') === name);
const panel = () => document.getElementById('details').textContent;
const click = (element) => element.dispatchEvent(new MouseEvent('click', {bubbles: true}));
const press = (id) => click(document.getElementById(id));
const scale = () => document.getElementById('scene').getCTM().a;

function expect(holds, what) {
  if (!holds) throw new Error(`expected that ${what}; the boxes are ${names().join(', ')}`);
}

function find(query) {
  const field = document.getElementById('search');
  field.value = query;
  field.dispatchEvent(new Event('input'));
  field.dispatchEvent(new KeyboardEvent('keydown', {key: 'Enter'}));
}

function isInSight(element) {
  const {left, top, right, bottom} = element.getBoundingClientRect();
  const canvas = document.getElementById('canvas');
  return left >= 0 && top >= 0 && right <= canvas.clientWidth && bottom <= canvas.clientHeight;
}

function expectNoOverlaps() {
  const frames = all('.box > .frame').map((frame) => frame.getBoundingClientRect());
  const overlap = (a, b) => (
    a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom);
  expect(frames.every((a, i) => !frames.slice(0, i).some((b) => overlap(a, b))), 'none overlap');
}

function checkMarks() {
  expect(names('.missing').join() === 'scale', 'only the feed that the run lacks is missing');
  expect(box('noise').matches('.unneeded'), 'a feed of the branch that is ruled out is dimmed');
  expect(/needs 1 placeholder.*view_test\.cc:\d+.*Placeholder\("scale"/s.test(panel()),
      'the missing feed is shown with its line');
  for (const name of ['encoder/tanh_1', 'encoder/relu_1', 'loss']) {
    find(name);
    expect(box(name).matches('.on-path'), `${name} is on the path`);
  }
  expect(!box('x').matches('.on-path') && all('.wire.on-path').length > 4, 'no more is marked');
}

function checkFolding() {
  expect(box('floor_1 … floor_9') && !box('floor_5'), 'a series starts folded');
  find('exp');
  for (const [group, member] of [['encoder', 'encoder/tanh_1'], ['body', 'exp_1']]) {
    click(box(group));
    expect(!box(member) && box(group).matches('.folded'), `${group} folds`);
    click(box(group));
    expect(box(member), `${group} unfolds`);
  }
  for (let i = 0; i < 4; ++i) press('fold');
  expect(all('.box.open').length === 0 && !box('if false'), 'everything folds');
  expect(box('encoder').matches('.on-path'), 'a folded group shows that the path goes through it');
  for (let i = 0; i < 4; ++i) press('unfold');
  expect(all('.box.folded').length === 0 && box('if false'), 'everything unfolds');
  expectNoOverlaps();
}

function checkCamera() {
  const canvas = document.getElementById('canvas');
  const left = () => box('x').getBoundingClientRect().left;
  const [leftBefore, scaleBefore] = [left(), scale()];
  for (const [type, clientX] of [['pointerdown', 10], ['pointermove', 50], ['pointerup', 50]]) {
    canvas.dispatchEvent(new PointerEvent(type, {clientX, bubbles: true}));
  }
  expect(Math.abs(left() - leftBefore - 40) < 0.1, 'a drag pans');
  canvas.dispatchEvent(new WheelEvent('wheel', {deltaY: -100, ctrlKey: true}));
  expect(scale() > scaleBefore, 'the wheel zooms');
  press('fit');
  expect(all('.box').every(isInSight), 'everything fits');
}

const SCENARIOS = {
  small() {
    checkMarks();
    expect(/<\/script><script>hit\(\)<\/script>/.test(panel()), 'a source line stays text');
    checkFolding();
    find('kernel f32[3,');
    expect(panel().startsWith('encoder/dense_1/kernelvariable: f32[3, 4]') &&
        box(names('.box.chosen')[0]).textContent.includes('kernel'), 'a variable finds its user');
    find('i32[] 0');
    expect(names('.box.chosen').length === 1, 'so does the constant that a loop starts from');
    click(box(MARKUP_NAME));
    expect(panel().startsWith(MARKUP_NAME) && document.title.startsWith(MARKUP_NAME) &&
        all('img, b').length === 0, 'a name stays text');
    expect(box('__proto__/\\x1b[31m\ufffd/constructor'), 'any bytes can be a name');
    checkCamera();
  },

  training() {
    expect(all('.box').length < 30 && all('.wire').length < 40, 'there is little at first');
    expect(scale() > 0.7 && box('images') && isInSight(box('training')), 'it can be read');
    press('unfold');
    expect(names().filter((name) => name.startsWith('batch_norm_')).length >= 20, 'layers unfold');
    expectNoOverlaps();
    click(box('training'));
    expect(all('.wire.chosen').length >= 20, 'the chosen node shows all its links');
  },

  huge() {
    expect(all('.box').length < 40 && box('x').matches('.missing'), 'there is little at first');
    find('tanh_31415');
    expect(isInSight(box('tanh_31415')) && all('.box').length < 150, 'any node can be reached');
    find('tanh');
    expect(document.getElementById('results').textContent.includes('100,000 results'),
        'the lines of all the nodes are searched');
  },
};

window.addEventListener('load', () => {
  try {
    SCENARIOS[location.hash.slice(1)]();
  } catch (error) {
    faults.push(error.message);
  }
  const verdict = document.createElement('output');
  verdict.textContent = faults.join('\n') || 'passed';
  document.documentElement.replaceChildren(verdict);
});
