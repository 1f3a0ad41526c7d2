// Whatever the reader is pointing at or typing in stays put, though the page grows above it.

const POINTED = "main :is(a, button:not(.more), textarea, #latest):hover";
const pointing = matchMedia("(hover: hover)"); // a touch leaves :hover behind

export const isPointedAt = (node) => pointing.matches && node.matches(":hover");

export function keepingPlace(change) {
  const anchor =
    (pointing.matches && document.querySelector(POINTED)) ||
    document.querySelector("main :focus-visible");
  const before = anchor?.getBoundingClientRect().top;
  change();
  if (anchor?.checkVisibility() && before > 0 && before < innerHeight) {
    const shift = anchor.getBoundingClientRect().top - before;
    if (Math.abs(shift) >= 1) scrollBy(0, shift);
  }
}
