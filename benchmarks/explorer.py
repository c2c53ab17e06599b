"""Latency from an edit of the explorer's form to the decoded figure, in Chromium."""

import statistics
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from browser import launch_chromium, serve_explorer, wait_until_idle

FIELD_EDITS = {
    "three-arms": {"problem.means": "0.3, 0.5, 0.{}1", "policy[1].initial": "0.{}"},
    "ten-arms": {"policy[0].epsilon": "0.{}1", "policy[2].a": "1.{}", "seed": "1{}"},
}
MEASURE_LATENCY_SCRIPT = """async ([name, text]) => {
  const getImage = () => document.querySelector("#view img");
  const input = document.getElementsByName(name)[0], previous = getImage();
  const startTime = performance.now();
  input.value = text;
  input.dispatchEvent(new Event("input", { bubbles: true }));
  await new Promise((resolve) =>
    new MutationObserver(() => getImage() !== previous && resolve())
      .observe(document.querySelector("#view"), { childList: true }));
  await getImage().decode();
  return (performance.now() - startTime) / 1000;
}"""

if __name__ == "__main__":
    with serve_explorer() as url, launch_chromium() as browser:
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.goto(url)
        for example, edits in FIELD_EDITS.items():
            wait_until_idle(page).select_option("#example", example)
            for name, text in edits.items():
                times = [
                    wait_until_idle(page).evaluate(MEASURE_LATENCY_SCRIPT, [name, text.format(n)])
                    for n in range(1, 10)
                ]
                median, worst = statistics.median(times), max(times)
                print(f"{example}, {name}: median {median:.2f} s, worst {worst:.2f} s")
