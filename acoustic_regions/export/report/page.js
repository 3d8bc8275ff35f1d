const [zoom, timeline, lanes, axis] = ["zoom", "timeline", "lanes", "axis"].map(id => document.getElementById(id));
const seconds = Number(axis.dataset.seconds);
const TICK_SECONDS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400];

function formatClock(time) {
  const padDigits = number => String(Math.floor(number % 60)).padStart(2, "0");
  const prefix = seconds < 3600 ? Math.floor(time / 60) : `${Math.floor(time / 3600)}:${padDigits(time / 60)}`;
  return `${prefix}:${padDigits(time)}`;
}

function applyZoom() {
  const titleWidth = lanes.firstElementChild.offsetWidth;
  const visibleWidth = timeline.clientWidth - titleWidth;
  const centre = (timeline.scrollLeft + visibleWidth / 2) / axis.clientWidth;
  lanes.style.width = `${titleWidth + visibleWidth * 2 ** zoom.value}px`;
  timeline.scrollLeft = centre * axis.clientWidth - visibleWidth / 2;
  drawAxis();
}

function drawAxis() {
  const pixelsPerSecond = axis.clientWidth / seconds;
  const step = TICK_SECONDS.find(each => each * pixelsPerSecond > 80) ?? seconds / 8;
  axis.replaceChildren();
  for (let time = 0; (seconds - time) * pixelsPerSecond > 56; time += step) {
    const tick = axis.appendChild(document.createElement("span"));
    tick.style.left = `${100 * time / seconds}%`;
    tick.textContent = formatClock(time);
  }
}

// Move each name on the path by the smallest vertical offset at which it overlaps no earlier name.
function separatePathNames() {
  const occupied = [];
  for (const name of document.querySelectorAll(".path-name")) {
    const box = name.getBoundingClientRect();
    const bounds = name.parentElement.getBoundingClientRect();
    const isFree = offset => box.top + offset >= bounds.top && box.bottom + offset <= bounds.bottom && occupied.every(other =>
      box.right <= other.left || box.left >= other.right || box.bottom + offset <= other.top || box.top + offset >= other.bottom);
    const offsets = Array.from({ length: 180 }, (_, index) => 2 * (index % 2 ? -index - 1 : index));
    const offset = offsets.find(isFree) ?? 0;
    name.style.marginTop = `${offset}px`;
    occupied.push(name.getBoundingClientRect());
  }
}

zoom.addEventListener("input", applyZoom);
addEventListener("resize", applyZoom);
applyZoom();
separatePathNames();
