// Links open the panels. This adds the keyboard's Escape, the Copy buttons, and the return of focus.
const openPanel = () => document.querySelector(".panel:target");
let opener = null;

function settle() {
  const panel = openPanel();
  document.querySelector("main").inert = panel !== null;
  if (panel) panel.focus({ preventScroll: true });
  else if (opener) opener.link.focus({ preventScroll: true });
  if (!panel) opener = null;
}

function close() {
  if (opener?.hash === location.hash) history.back();
  else location.replace(openPanel().querySelector(".close").href);
}

addEventListener("click", async (event) => {
  const { target } = event;
  const link = target.closest("main a");
  if (link && document.getElementById(link.hash.slice(1))?.matches(".panel")) {
    opener = { link, hash: link.hash };
  } else if (target.matches(".panel, .close")) {
    event.preventDefault();
    close();
  } else if (target.matches(".copyable button")) {
    const area = target.nextElementSibling;
    try {
      await navigator.clipboard.writeText(area.value);
      target.textContent = "Copied";
    } catch {
      area.focus();
      area.select();
      target.textContent = "Selected: now copy it";
    }
  }
});

addEventListener("keydown", (event) => {
  const panel = openPanel();
  if (panel && event.key === "Escape") close();
  if (panel && event.key === "Tab") {
    const stops = [...panel.querySelectorAll("a, button, textarea")];
    const ends = event.shiftKey ? [panel, stops[0]] : [stops.at(-1)];
    if (!ends.includes(document.activeElement)) return;
    event.preventDefault();
    stops.at(event.shiftKey ? -1 : 0).focus();
  }
});

document.documentElement.classList.add("scripted");
addEventListener("hashchange", settle);
addEventListener("load", settle);
