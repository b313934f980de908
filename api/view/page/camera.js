// Panning and zooming, by mouse, wheel and touch.

'use strict';
/* exported Camera */

const SCALES = {least: 0.01, legible: 0.72, natural: 1.1, most: 3};
const BORDER = 24;
const DRAG_THRESHOLD = 4;

class Camera {
  constructor(canvas, scene) {
    Object.assign(this, {canvas, scene, x: 0, y: 0, scale: 1, travelled: 0, pointers: new Map()});
    canvas.addEventListener('wheel', (event) => this.onWheel(event), {passive: false});
    canvas.addEventListener('pointerdown', (event) => {
      this.travelled = 0;
      this.pointers.set(event.pointerId, {x: event.clientX, y: event.clientY});
    });
    window.addEventListener('pointermove', (event) => this.onMove(event));
    for (const type of ['pointerup', 'pointercancel']) {
      window.addEventListener(type, (event) => this.pointers.delete(event.pointerId));
    }
  }

  // Whether the click that follows is only the end of a drag.
  get wasDragged() {
    return this.travelled > DRAG_THRESHOLD;
  }

  // A pinch on a trackpad comes as a wheel event with the control key.
  onWheel(event) {
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    if (event.ctrlKey || event.metaKey) {
      const change = Math.max(-30, Math.min(30, event.deltaY * unit));
      this.zoom(Math.exp(-change / 120), event.clientX, event.clientY);
    } else {
      this.pan(-event.deltaX * unit, -event.deltaY * unit);
    }
  }

  onMove({pointerId, clientX: x, clientY: y}) {
    const last = this.pointers.get(pointerId);
    if (!last) return;
    const other = [...this.pointers.values()].find((pointer) => pointer !== last);
    this.pointers.set(pointerId, {x, y});
    this.travelled += Math.hypot(x - last.x, y - last.y);
    if (!other) return this.pan(x - last.x, y - last.y);
    const gap = (point) => Math.hypot(point.x - other.x, point.y - other.y) + 1;
    return this.zoom(gap({x, y}) / gap(last), other.x, other.y);
  }

  pan(dx, dy) {
    this.x += dx;
    this.y += dy;
    this.scene.setAttribute('transform', `translate(${this.x} ${this.y}) scale(${this.scale})`);
  }

  zoom(factor, x = this.canvas.clientWidth / 2, y = this.canvas.clientHeight / 2) {
    const scale = Math.max(SCALES.least, Math.min(SCALES.most, this.scale * factor));
    const growth = scale / this.scale - 1;
    this.scale = scale;
    this.pan((this.x - x) * growth, (this.y - y) * growth);
  }

  // Centres `bounds`. What is too tall to fit at `least` scale is shown from its top.
  fit(bounds, least = SCALES.least) {
    const [width, height] = [this.canvas.clientWidth, this.canvas.clientHeight];
    this.scale = Math.max(least, Math.min(SCALES.natural,
        (width - 2 * BORDER) / bounds.width, (height - 2 * BORDER) / bounds.height));
    this.x = width / 2 - (bounds.x + bounds.width / 2) * this.scale;
    this.y = Math.max(0, (height - bounds.height * this.scale) / 2) - bounds.y * this.scale;
    this.pan(0, 0);
  }

  fitLegibly(bounds) {
    this.fit(bounds, SCALES.legible);
  }

  // Moves only if `bounds` is out of sight or too small to read.
  reveal(bounds) {
    const [width, height] = [this.canvas.clientWidth, this.canvas.clientHeight];
    const [left, top] = [this.x + bounds.x * this.scale, this.y + bounds.y * this.scale];
    if (this.scale >= SCALES.legible && left >= 0 && left + bounds.width * this.scale <= width &&
        top >= 0 && top + bounds.height * this.scale <= height) return;
    this.scale = Math.max(this.scale, SCALES.legible);
    this.x = width / 2 - (bounds.x + bounds.width / 2) * this.scale;
    this.y = Math.max(BORDER, (height - bounds.height * this.scale) / 2) - bounds.y * this.scale;
    this.pan(0, 0);
  }
}
