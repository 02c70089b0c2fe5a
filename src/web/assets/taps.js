// The second tap of a double tap must not press what has taken the first one's place.

const DOUBLE_TAP_MS = 500;
const DOUBLE_TAP_PIXELS = 24;

/** @type {{control: Element, label: ?string, event: MouseEvent} | undefined} */
let last;

/** @param {MouseEvent} event */
function isSecondTap(event) {
  // A click from the keyboard has no count.
  if (!last || event.detail === 0) return false;
  const distance = Math.hypot(event.clientX - last.event.clientX, event.clientY - last.event.clientY);
  // Not every phone counts taps.
  return event.detail > 1 || (event.timeStamp - last.event.timeStamp < DOUBLE_TAP_MS && distance < DOUBLE_TAP_PIXELS);
}

/** @param {Event} event */
function swallow(event) {
  event.preventDefault();
  event.stopPropagation();
}

/** @param {MouseEvent} event */
function onClick(event) {
  const control = event.target instanceof Element && event.target.closest("button, a");
  if (!control) return;
  const isAnother = control !== last?.control || control.textContent !== last.label;
  if (control.ariaDisabled === "true" || (control.matches("button") && isAnother && isSecondTap(event))) swallow(event);
  else last = event.detail > 0 ? { control, label: control.textContent, event } : undefined;
}

export function guardAgainstDoubleTaps() {
  addEventListener("click", onClick, { capture: true });
  // Likewise a key that is held down: it would open a dialog and then confirm it.
  addEventListener("keydown", (event) => {
    if (event.repeat && event.key === "Enter" && !(event.target instanceof HTMLTextAreaElement)) swallow(event);
  });
}
