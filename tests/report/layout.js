// Everything on the page that overflows, is clipped or overlaps, as a list of descriptions.
() => {
  const faults = [];
  const box = (element) => element.getBoundingClientRect();
  const root = document.documentElement;
  const overlapping = (elements, slack) =>
    elements.forEach((one, at) =>
      elements.slice(at + 1).forEach((other) => {
        const [a, b] = [box(one), box(other)];
        const across = Math.min(a.right, b.right) - Math.max(a.left, b.left);
        const down = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
        if (across > slack && down > slack) {
          faults.push(`overlap: ${one.textContent.slice(0, 40)} | ${other.textContent.slice(0, 40)}`);
        }
      }),
    );
  if (root.scrollWidth > root.clientWidth) faults.push("the page scrolls sideways");
  for (const svg of document.querySelectorAll("figure svg")) {
    const [frame, texts] = [box(svg), [...svg.querySelectorAll("text")]];
    for (const text of texts) {
      const { left, right, top, bottom } = box(text);
      const margin = Math.min(left - frame.left, frame.right - right, top - frame.top, frame.bottom - bottom);
      if (margin < -0.5) faults.push(`clipped: ${text.textContent}`);
    }
    // A line's box is taller than its letters.
    overlapping(texts, 2);
  }
  overlapping([...document.querySelectorAll("section > :not(.figures), figure")], 0.5);
  for (const element of document.querySelectorAll("p, li, figcaption, tbody tr:nth-child(-n+50) td, th")) {
    if (element.scrollWidth > element.clientWidth + 1) faults.push(`overflow: ${element.textContent.slice(0, 40)}`);
  }
  return faults;
}
