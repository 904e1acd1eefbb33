// The report's markup and style, and what its scripts share. Text from a trace only ever goes into text nodes and
// canvases.
#pragma once

#include <string_view>

namespace rankmesh::detail::profiling {

inline constexpr std::string_view page_opening = R"html(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>rankmesh report</title>
<style>
body { margin: 0 auto; padding: 20px 28px 40px; max-width: 1200px; color: #1c2430; background: #fff;
       font: 14px/1.45 system-ui, sans-serif; }
h1 { margin: 4px 0 8px; font-size: 26px; line-height: 1.25; }
h2 { margin: 26px 0 6px; padding-top: 12px; border-top: 1px solid #dde2e8; font-size: 17px; }
h3 { margin: 8px 0 2px; font-size: 13px; }
h1, p, .tip { overflow-wrap: anywhere; }
h1::first-letter, .finding::first-letter { text-transform: uppercase; }
code { padding: 0 4px; border-radius: 4px; background: #eef1f5; font-size: 0.9em; unicode-bidi: isolate; }
p { margin: 4px 0; }
.finding { font-size: 16px; }
.warning { padding: 4px 10px; border-left: 4px solid #d9822b; background: #fff6e9; }
.note, th { color: #566070; font-size: 12px; font-weight: normal; }
.legend span { margin-right: 16px; white-space: nowrap; }
.legend i { display: inline-block; width: 12px; height: 12px; margin-right: 5px; vertical-align: middle; }
.columns { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 460px), 1fr)); gap: 4px 32px;
           align-items: start; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 2px 0 2px 14px; text-align: right; white-space: nowrap; }
th:first-child, td:first-child { padding-left: 0; }
td.wide { width: 100%; }
.dense td, .dense th { padding: 0 0 0 7px; font-size: 11px; line-height: 15px; }
.culprit { color: #b3410f; font-weight: bold; }
.bar { display: flex; height: 16px; }
.dense .bar { height: 11px; }
canvas { display: block; width: 100%; }
canvas.zoomable { cursor: crosshair; touch-action: pan-y; }
button, select { font: inherit; }
.tip { position: fixed; max-width: 420px; padding: 6px 9px; border-radius: 4px; background: #1c2430; color: #fff;
       font-size: 12px; white-space: pre-line; pointer-events: none; }
</style>
</head>
<body>
<p class="note" id="about">rankmesh report</p>
)html";

inline constexpr std::string_view page_sections =
    R"html(<noscript><p class="warning">The charts need JavaScript.</p></noscript>
<h2>Where each rank's time went</h2>
<p class="legend" id="states"></p>
<div class="columns" id="breakdown"></div>
<h2>Timeline and critical path</h2>
<p class="note">The black line is the critical path: only work on it decides when the run ends.
Drag across the chart to zoom in. <span id="coarse" hidden>Events too short to draw are stacked by their share.</span>
<button id="reset" disabled>Show all</button></p>
<canvas id="timeline" class="zoomable" role="img" aria-label="Each rank's activity over time"></canvas>
<h2>Communication</h2>
<div class="columns" id="communication">
<div><p><label>Show <select id="measure"></select></label></p>
<canvas id="heat" role="img" aria-label="Heat map of the ranks' links"></canvas></div>
<div><h3 id="top-title"></h3><table id="top"></table></div>
</div>
<h2>CPU and memory</h2>
<div class="columns" id="usage"></div>
<div class="tip" id="tip" hidden></div>
)html";

inline constexpr std::string_view shared_script = R"js(
const states = [['computing', '#7fb0dc'], ['waiting for another rank', '#ee9a4d'], ['communicating', '#6a4fa3'],
                ['idle', '#d5dae1'], ['other', '#69b5a2']];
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
)js";

}  // namespace rankmesh::detail::profiling
