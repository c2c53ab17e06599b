// The server renders all the HTML. This script posts the form and inserts each response.

const $ = (selector) => document.querySelector(selector);
const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];
const form = $("#form");
const view = $("#view");
const narrowScreen = matchMedia("(max-width: 800px)");
const state = { view: "compare", figure: "", player: 0, step: 1, seed: 0, pulls: [] };
const MUTUALLY_EXCLUSIVE = { "problem.arms": "problem.means", "problem.means": "problem.arms" };
const PROGRESS_DELAY_MS = 400;
const DEBOUNCE_MS = 30;

const getFields = () => Object.fromEntries(new FormData(form));

// Returns the response's text, or undefined after an error (which it shows) or an abort.
async function fetchView(request, signal) {
  const lang = document.documentElement.lang;
  const defaults = { ...state, fields: getFields(), lang, is_narrow: narrowScreen.matches };
  const startTime = performance.now();
  try {
    const response = await fetch("render", {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ ...defaults, ...request }),
      signal,
    });
    if (!response.ok) return showError(await response.text());
    for await (const line of readJsonLines(response)) {
      if (line.error) return showError(line.error, line.field);
      if ("text" in line) return line.text;
      if (performance.now() - startTime > PROGRESS_DELAY_MS) showProgress(line.progress);
    }
  } catch {
    if (!signal?.aborted) showError(document.body.dataset.disconnectedMessage);
  } finally {
    if (!signal?.aborted) $("#progress-panel").hidden = true;
  }
}

async function* readJsonLines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let partialLine = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const lines = (partialLine + chunk.value).split("\n");
    partialLine = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

function showProgress(fraction) {
  $("#progress-panel").hidden = false;
  view.classList.add("stale");
  if (fraction) $("progress").value = fraction;
  else $("progress").removeAttribute("value");
}

// Shows `message` beside `field`, or else beside the innermost section that contains `field`.
function showError(message, field = "") {
  clearErrors();
  view.classList.add("stale");
  const container = $$("[data-name]").findLast(({ dataset: { name } }) =>
    [".", "["].some((separator) => `${field}.`.startsWith(name + separator)),
  );
  $("#page-error").textContent = field ? `${field}: ${message}` : message;
  if (!container) return;
  container.querySelector(":scope > .error").textContent = message;
  container.querySelector(":scope > [name]")?.setAttribute("aria-invalid", "true");
  container.closest("details")?.setAttribute("open", "");
}

function clearErrors() {
  for (const error of $$(".error")) error.textContent = "";
  for (const input of $$("[aria-invalid]")) input.removeAttribute("aria-invalid");
}

// Each request aborts the previous one, which cancels its job on the server.
let abortController;
async function refreshView() {
  abortController?.abort();
  abortController = new AbortController();
  for (const tab of $$("[data-view]")) tab.ariaSelected = tab.dataset.view === state.view;
  view.ariaBusy = true;
  const { signal } = abortController;
  const html = await fetchView({}, signal);
  if (signal.aborted) return;
  view.ariaBusy = false;
  if (html === undefined) return;
  clearErrors();
  view.classList.remove("stale");
  replaceView(html);
}

// Unchanged controls are not replaced, so that a drag or the focus is not lost.
function replaceView(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  const { content } = template;
  const focused = document.activeElement;
  const getControlsHtml = (root) => root.querySelector(".controls")?.innerHTML.replaceAll(' selected=""', "");
  const hasSameControls = getControlsHtml(view) === getControlsHtml(content);
  if (hasSameControls) view.querySelector(".output").replaceWith(content.querySelector(".output"));
  else view.replaceChildren(content);
  if (focused.id) document.getElementById(focused.id)?.focus({ preventScroll: true });
  if ($("#step")) $("#step").value = state.step = Number($(".output").dataset.step);
}

async function rebuildForm(request) {
  abortController?.abort();
  view.ariaBusy = true;
  const html = await fetchView({ view: "form", ...request });
  if (html === undefined) return;
  form.innerHTML = html;
  $("#example").value = request.action === "example" ? request.target : "";
  $$("[data-ticks]").forEach(syncSliderToText);
  resetLevers();
  await refreshView();
}

const getTicks = (slider) => slider.dataset.ticks.split(" ").map(Number);

function syncSliderToText(slider) {
  const input = slider.nextElementSibling;
  const distances = getTicks(slider).map((tick) => Math.abs(tick - parseFloat(input.value || input.placeholder)));
  slider.value = Math.max(distances.indexOf(Math.min(...distances)), 0);
}

function resetLevers() {
  Object.assign(state, { seed: Math.floor(Math.random() * 2 ** 32), pulls: [] });
}

function downloadText(text, fileName) {
  const link = document.createElement("a");
  Object.assign(link, { href: URL.createObjectURL(new Blob([text])), download: fileName }).click();
}

let debounceTimer;
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", ({ target }) => {
  if (target.dataset.resets) return rebuildForm({ action: "reset", target: target.dataset.resets });
  if (target.dataset.ticks) target.nextElementSibling.value = getTicks(target)[target.value];
  else $$("[data-ticks]", target.parentElement).forEach(syncSliderToText);
  const excludedInput = form.elements[MUTUALLY_EXCLUSIVE[target.closest(".field").dataset.name]];
  if (excludedInput) excludedInput.value = "";
  if (target.closest('[data-name="problem"]')) resetLevers();
  view.ariaBusy = true;
  clearTimeout(debounceTimer);
  debounceTimer = setTimeout(refreshView, DEBOUNCE_MS);
});

view.addEventListener("input", ({ target }) => {
  const { stateKey } = target.dataset;
  state[stateKey] = stateKey === "figure" ? target.value : Number(target.value);
  refreshView();
});

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("button")?.dataset;
  if (!button) return;
  if (button.action) return rebuildForm({ action: button.action, target: button.target ?? "" });
  if (button.download) {
    const text = await fetchView({ view: button.download });
    if (text === undefined) return;
    view.classList.remove("stale");
    return downloadText(text, button.file);
  }
  if (button.view) state.view = button.view;
  if (button.stepOffset) state.step += Number(button.stepOffset);
  if (button.lever) state.pulls.push(Number(button.lever));
  if ("newGame" in button) resetLevers();
  refreshView();
});

$("#example").addEventListener("input", ({ target }) => {
  Object.assign(state, { figure: "", player: 0, step: 1 });
  if (target.value) rebuildForm({ action: "example", target: target.value });
});
narrowScreen.addEventListener("change", refreshView);

// The fields persist across a reload, and therefore across a change of language.
addEventListener("pagehide", () => sessionStorage.setItem("fields", JSON.stringify(getFields())));
const savedFields = JSON.parse(sessionStorage.getItem("fields"));
if (savedFields?.["problem.kind"]) rebuildForm({ fields: savedFields });
else rebuildForm({ action: "example", target: $("#example").dataset.default });
