import { expect, test } from 'vitest';
import { diffOf } from '../../../src/planner/diff/diff.ts';
import { ownPartOf } from '../../../src/review/own-diff.ts';

const pod = (replicas: number, web: string, side: string) => ({
  spec: {
    replicas,
    containers: [
      { name: 'web', image: web },
      { name: 'side', image: side },
    ],
  },
});
const changes = (base: object, proposed: object) =>
  ownPartOf(diffOf(pod(1, 'a', 'a'), proposed as any), diffOf(pod(1, 'a', 'a'), base as any))
    ?.match(/^[-+].*/gm)
    ?.map((line) => line.replace(/ +/, ''));

test("the base's change is taken out", () => {
  expect(changes(pod(2, 'a', 'a'), pod(2, 'b', 'a'))).toEqual(['-image: a', '+image: b']);
  expect(changes(pod(2, 'b', 'a'), pod(3, 'b', 'a'))).toEqual(['-replicas: 1', '+replicas: 3']);
});

test('a change that is overwritten, or moved elsewhere, is not carried', () => {
  expect(changes(pod(2, 'a', 'a'), pod(3, 'a', 'a'))).toBeUndefined();
  expect(changes(pod(1, 'b', 'a'), pod(1, 'a', 'b'))).toBeUndefined();
});

test('a masked value that both change stays in the diff, and counts as carried', () => {
  const diff = '  data:\n-   password: (secret, old value)\n+   password: (secret, new value)';
  expect(ownPartOf(diff, diff)).toBe(diff);
});
