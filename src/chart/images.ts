import { compareText } from '../base/json.ts';
import { parseReference, referenceProblem } from '../oci/reference.ts';
import { type Outline, partsOf, type Sighting, stringsAt, type Text, UNKNOWN } from './outline.ts';
import { dependsOnRelease } from './roles.ts';

const CONTAINERS = /^(?:containers|initContainers|ephemeralContainers)$/;
const TAGGED = /[a-z\d][\w./:-]*?(?::[\w][\w.-]*(?:@sha256:[\da-f]{64})?|@sha256:[\da-f]{64})(?![\w./:@-])/g;

/**
 * Every image that the chart can run, by the variable that names it. `rendered` is exact, and `surveyed` adds what is
 * switched off, each with the reference that it has when nothing else is changed.
 */
export function findImages(
  rendered: Sighting[],
  surveyed: Sighting[],
): { images: Record<string, string>; warnings: string[] } {
  const found = new Set<string>();
  const unknown = new Set<string>();
  const exact = new Map<string, string>();
  for (const { template, outline } of rendered) {
    const texts = [...partsOf(outline)].flatMap(([part]) => part.texts.map(({ text }) => text));
    exact.set(template, `${exact.get(template) ?? ''}\n${texts.join('\n')}`);
    for (const { text } of imagesIn(outline)) if (isReference(text)) found.add(text);
  }
  for (const { template, outline } of surveyed) {
    for (const image of imagesIn(outline)) {
      const truth = image.cost === 0 ? exact.get(template) : undefined;
      if (truth !== undefined && !truth.includes(image.text)) continue;
      if (isReference(image.text) && !dependsOnRelease(image)) found.add(image.text);
      else if (image.text.includes(UNKNOWN) && image.sources.every(({ path }) => !path.includes('*')))
        unknown.add(template);
    }
  }
  const warnings = [...unknown]
    .sort()
    .map(
      (template) =>
        `${template} runs an image that cannot be derived. Switch it on with --values or in samples/, or add it to relatedImages.`,
    );
  return { images: named([...found].sort(compareText)), warnings };
}

function isReference(text: string): boolean {
  return referenceProblem(text) === undefined && !/^(?:null|true|false)$/.test(text);
}

function* imagesIn(object: Outline): Generator<Text> {
  if (stringsAt(object, 'kind').includes('CustomResourceDefinition')) return;
  for (const [{ texts }, keys] of partsOf(object)) {
    const [parent = '', key = ''] = ['', ...keys].slice(-2);
    if (key === 'image' && CONTAINERS.test(parent)) yield* nearest(texts);
    else if (
      keys[0] === 'spec' &&
      (/^image(?:Name)?$|[a-z]Image$/.test(key) || `${parent}.${key}` === 'image.reference')
    ) {
      yield* nearest(texts).filter(({ text }) => /[:@][^/]*$/.test(text));
    } else if (keys[0] !== 'metadata' && !keys.includes('labels') && !keys.includes('annotations')) {
      // An image that a controller is told to start, in an argument, a variable or its configuration.
      const told = texts.filter(({ sources }) =>
        sources.some(({ name }) => /image(?:s\.\w+)?(?:\.(?:repository|name|repo))?$/i.test(name)),
      );
      for (const each of nearest(told, (text) => text.sources[0])) {
        for (const [text] of each.text.matchAll(TAGGED))
          if (text.includes('/') && !text.includes('//')) yield { ...each, text };
      }
    }
  }
}

/** Of the forms of one reference, the whole one that is nearest to the defaults. */
function nearest(texts: Text[], groupOf: (text: Text) => unknown = () => undefined): Text[] {
  const groups = new Set(texts.map(groupOf));
  return [...groups].flatMap((group) => {
    const forms = texts.filter((text) => groupOf(text) === group).sort((a, b) => a.cost - b.cost);
    const least = forms.filter(({ cost }) => cost === forms[0]?.cost);
    const literals = forms.filter(({ sources, text }) => sources.length === 0 && text !== '');
    return [...new Set([...least, ...literals])];
  });
}

/** Names each image by as little of its reference as tells it from the others, so that a new tag keeps the name. */
function named(references: string[]): Record<string, string> {
  const candidates = references.map((text) => {
    const { registry, repository, tag = '', digest = '' } = parseReference(text);
    const short = repository.split('/').at(-1) ?? '';
    const names = [
      short,
      repository,
      `${short}/${tag}${digest.slice(7, 19)}`,
      `${registry}/${repository}/${tag}${digest.slice(7, 19)}`,
    ];
    return names.map(
      (name) =>
        `RELATED_IMAGE_${name
          .toUpperCase()
          .replace(/[^A-Z\d]+/g, '_')
          .replace(/_$/, '')}`,
    );
  });
  const entries = references.map((reference, position) => {
    const own = candidates[position] ?? [];
    const unique = own.find((name) => candidates.every((others) => others === own || !others.includes(name)));
    return [unique ?? `${own[0]}_${position + 1}`, reference] as const;
  });
  return Object.fromEntries(entries.sort(([a], [b]) => compareText(a, b)));
}
