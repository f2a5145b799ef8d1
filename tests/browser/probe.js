// Runs at the end of a page, and leaves what the browser made of it in an attribute for check.py.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((element) => element.textContent);
const box = (element) => element.getBoundingClientRect();
const contains = (a, b) => a.left <= b.left && b.right <= a.right && a.top <= b.top && b.bottom <= a.bottom;
// A label's box is higher than its letters.
const overlap = (a, b) => a.left < b.right && b.left < a.right && Math.abs(a.top - b.top) < 0.7 * a.height;
const labels = all("svg text").map((label) => ({ text: label.textContent, chart: label.closest("svg"), box: box(label) }));

document.documentElement.dataset.found = JSON.stringify({
  title: document.title,
  headings: texts("h2"),
  figures: texts(".cards b"),
  names: texts("code"),
  peaks: texts("h3").flatMap((text) => text.match(/\d+(?= bytes at )/) ?? []).map(Number),
  curveHeights: all("path.before:not(.level), path.after:not(.level)").map((curve) => curve.getBBox().height),
  marks: all("svg").map((chart) => all("path:not(.grid), .block", chart).filter((it) => box(it).width > 0).length),
  active: all("script, link, iframe, object, [src], [href]")
    .filter((element) => element !== document.currentScript)
    .map((element) => element.outerHTML),
  scrollsSideways: document.documentElement.scrollWidth > window.innerWidth,
  overflowing: all(".cards b").filter((it) => it.scrollWidth > it.clientWidth).map((it) => it.textContent),
  clipped: labels.filter((label) => !contains(box(label.chart), label.box)).map((label) => label.text),
  overlapping: labels.filter((a) => labels.some((b) => a !== b && overlap(a.box, b.box))).map((label) => label.text),
});
