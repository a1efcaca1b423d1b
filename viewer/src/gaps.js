/** The distance between two figures, and its standard deviation as in `Places.gap_std`. */
export function gapBetween(a, b, eye) {
  const gap = a.position.clone().sub(b.position);
  const [length, direction] = [gap.length(), gap.clone().normalize()];
  const own = [a, b].map(({ position, ownStd }) => position.clone().sub(eye).setLength(ownStd));
  const errors = [...own, ...a.sharedErrors.map((error, i) => error.clone().sub(b.sharedErrors[i]))];
  const along = errors.reduce((sum, error) => sum + error.dot(direction) ** 2, 0);
  const total = errors.reduce((sum, error) => sum + error.lengthSq(), 0);
  const across = Math.sqrt(length ** 2 + Math.max(total - along, 0)) - length;
  return [length, Math.sqrt(along + across ** 2)];
}
