// What the page's scripts share. Text from a trace only ever goes into text nodes and canvases.
'use strict';

const states = [['computing', '#7fb0dc'], ['waiting for another rank', '#ee9a4d'], ['communicating', '#6a4fa3'],
                ['idle', '#d5dae1'], ['other', '#69b5a2'], ['waiting for data', '#d1607f']];
const ink = '#1c2430', faint = '#566070', rule = '#e6eaef', alarm = '#b3410f';
const ranks = data.ranks;
const byId = id => document.getElementById(id);
const sum = values => values.reduce((total, value) => total + value, 0);
const most = values => values.reduce((best, value) => Math.max(best, value), 0);

function add(parent, tag, text = '', className = '') {
  return parent.appendChild(Object.assign(document.createElement(tag), {textContent: text, className}));
}

function inUnits(value, step, units, digits = 3) {
  let unit = 0;
  for (; value >= step && unit + 1 < units.length; ++unit) {
    value /= step;
  }
  return `${Number(value.toPrecision(digits))} ${units[unit]}`;
}
const asTime = (microseconds, digits) => inUnits(microseconds, 1000, ['\u00b5s', 'ms', 's'], digits);
const asBytes = bytes => inUnits(bytes, 1000, ['B', 'kB', 'MB', 'GB', 'TB']);
const asPercent = share => `${Math.round(100 * share)}%`;

// A round number that divides `range` into at most `count` parts.
function roundStep(range, count) {
  const power = 10 ** Math.floor(Math.log10(range / count));
  return [1, 2, 5, 10].map(factor => factor * power).find(step => step * count >= range);
}

// Clears a canvas, and gives a pen that draws in the page's pixels.
function penFor(canvas, height) {
  const scale = window.devicePixelRatio || 1;
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * scale;
  canvas.height = height * scale;
  const pen = canvas.getContext('2d');
  pen.scale(scale, scale);
  pen.font = '11px system-ui, sans-serif';
  pen.textBaseline = 'middle';
  return pen;
}

function fill(pen, colour, ...box) {
  pen.fillStyle = colour;
  pen.fillRect(...box);
}

function write(pen, text, x, y, align, colour = faint) {
  pen.fillStyle = colour;
  pen.textAlign = align;
  pen.fillText(text, x, y);
}

function drawTimeAxis(pen, from, to, left, right, bottom) {
  const step = roundStep(to - from, Math.max(2, (right - left) / 100));
  for (let tick = Math.ceil(from / step); tick * step <= to; ++tick) {
    const x = left + (tick * step - from) / (to - from) * (right - left);
    fill(pen, rule, x, 0, 1, bottom + 4);
    write(pen, tick ? asTime(tick * step, 12) : '0', x, bottom + 12, x > right - 30 ? 'right' : 'center');
  }
}

// `describe(x, y)` gives the text to show beside the pointer, or nothing.
function explain(canvas, describe) {
  const tip = byId('tip');
  canvas.addEventListener('pointermove', event => {
    tip.textContent = describe(event.offsetX, event.offsetY) || '';
    tip.hidden = !tip.textContent;
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 24))}px`;
    tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4)}px`;
  });
  canvas.addEventListener('pointerleave', () => tip.hidden = true);
}

function keepDrawn(draw) {
  draw();
  // The sections below may yet bring a scroll bar, which changes the width.
  addEventListener('load', draw);
  addEventListener('resize', draw);
}

const hosts = new Set(ranks.map(rank => rank.host).filter(Boolean));
const counted = (count, noun) => `${count} ${noun}${count === 1 ? '' : 's'}`;
byId('about').textContent = ['rankmesh report', data.folder, counted(ranks.length, 'rank'),
    hosts.size && counted(hosts.size, 'host'), asTime(data.run)].filter(Boolean).join(' \u00b7 ');
