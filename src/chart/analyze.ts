import { availableParallelism } from 'node:os';
import { UserError } from '../base/errors.ts';
import { isRecord, type JsonObject, mergeDeep } from '../base/json.ts';
import { parseYamlDocuments } from '../base/yaml.ts';
import type { CrdSchema } from '../bundle/crd.ts';
import { checkForOpenShift, unstableWarnings } from './advice.ts';
import { type Chart, chartsWithin, defaultsOf, parseValues, textOf } from './chart.ts';
import { CI_VALUES } from './folder.ts';
import { findImages } from './images.ts';
import type { ChartPermission, Reach } from './needs.ts';
import { isTestHook, outlineOf, type Sighting } from './outline.ts';
import { deriveNeeds } from './permissions.ts';
import { type Render, type Rendering, withRenderer } from './render.ts';
import { fitSchema } from './schema/fit.ts';
import { keepReleased } from './schema/released.ts';
import { propertyOf } from './schema/shapes.ts';
import { specSchema } from './schema/spec.ts';
import { type Survey, surveyChart } from './survey.ts';

export interface NamedValues {
  /** Where they come from, for messages. */
  name: string;
  values: JsonObject;
}

export interface AnalysisOptions {
  /** What lies over the chart's defaults in every release. */
  values?: JsonObject;
  /** The paths, such as `image.tag`, that the operator sets whatever a resource says. */
  overridden?: string[];
  /** Values that users are meant to give. Each set must render, and all that it makes is covered. */
  samples?: NamedValues[];
  /** The spec's schema in the last release, which the new one may not be tighter than. */
  released?: CrdSchema;
  /** If given, what it does not allow gets no permissions, since the operator would refuse it anyway. */
  allow?: Partial<Reach>;
  /** For values that a function makes: the only paths at which they vary, and some results to try with Helm. */
  curated?: { open: string[][]; trials: NamedValues[] };
  signal?: AbortSignal;
}

export interface ChartAnalysis {
  /** Of a resource's spec. */
  schema: CrdSchema;
  permissions: ChartPermission[];
  /** All that the chart reaches, whether or not it is allowed. */
  allow: Reach;
  /** By variable, such as `RELATED_IMAGE_REDIS`. */
  images: Record<string, string>;
  facts: { readsKubeVersion: boolean; apiVersions: string[]; usesLookup: boolean };
  /** The objects in the `crds/` folders. */
  crds: JsonObject[];
  /** What the defaults render, or the first sample if the chart needs values. */
  rendered: JsonObject[];
  /** Values that remove the fixed user and group ids that OpenShift refuses. */
  openshift: JsonObject;
  warnings: string[];
}

/**
 * Works out all that an operator must know of a chart, with no cluster and no network. Helm renders the values that
 * are at hand, which is exact; a survey of the templates adds what other values would switch on.
 */
export async function analyzeChart(chart: Chart, options: AnalysisOptions = {}): Promise<ChartAnalysis> {
  const { values = {}, overridden = [], samples = [], released, allow, curated, signal } = options;
  const given = mergeDeep(defaultsOf(chart), values);
  const tests = curated?.trials ?? testValuesOf(chart);
  const survey = surveyChart(chart, given, curated?.open);
  const renders = await withRenderer(
    chart,
    (render) => renderAll(render, { chart, survey, values, samples, tests, strict: Boolean(curated) }),
    signal,
  );
  const crds = crdsOf(chart);

  const spec = specSchema(chart, {
    usage: survey.usage,
    given: mergeDeep(given, ...overridden.map(placeholderAt)),
    accepted: [values, ...[...samples, ...tests].map((each) => each.values)],
  });
  const fitted = fitSchema(keepReleased(spec.schema, released), released);
  const needs = deriveNeeds({
    sightings: [...survey.sightings, ...renders.wanted],
    tested: renders.tested,
    lookups: survey.lookups,
    allow,
    crds: crds.map((crd) => outlineOf(crd)),
    describe: ({ path }) => {
      const { description = '', enum: choices = [] } =
        path.reduce(propertyOf, spec.schema as CrdSchema | undefined) ?? {};
      return [description, ...choices].join(' ');
    },
  });
  const { images, warnings: imageWarnings } = findImages(renders.wanted, survey.sightings, templatesOf(chart));
  const openshift = checkForOpenShift(renders.first, given);
  return {
    schema: fitted.schema,
    permissions: needs.permissions,
    allow: needs.reached,
    images,
    facts: factsOf(chart, survey),
    crds,
    rendered: renders.objects,
    openshift: mergeDeep(...openshift.fixedIds.map((path) => nested(path, null))),
    warnings: [
      ...(curated ? renders.refusals : [...spec.warnings, ...(fitted.warning ? [fitted.warning] : [])]),
      ...needs.warnings,
      ...survey.unfinished.map(
        (template) =>
          `${template} has too many branches to follow, so what it makes only under other values may lack permissions.`,
      ),
      ...imageWarnings,
      ...unstableWarnings(survey),
      ...openshift.warnings,
    ],
  };
}

interface RenderPlan {
  chart: Chart;
  survey: Survey;
  values: JsonObject;
  samples: NamedValues[];
  tests: NamedValues[];
  /** Whether the tests, too, are held to the chart's schema. */
  strict: boolean;
}

async function renderAll(render: Render, { chart, survey, values, samples, tests, strict }: RenderPlan) {
  // A schema that refers to others by URL would send Helm to the network.
  const isSelfContained = [...chartsWithin(chart)].every(
    (each) => !/"\$ref"\s*:\s*"[^#"]/.test(textOf(each.chart.files, 'values.schema.json')),
  );
  const apiVersions = survey.apiVersions.filter((api) => api !== '*');
  const attempt = async (set: JsonObject, validate: boolean): Promise<Rendering> => {
    const plain = await render(mergeDeep(values, set), { validate });
    // Some charts refuse to render a kind whose API they do not see.
    return plain.objects || apiVersions.length === 0
      ? plain
      : render(mergeDeep(values, set), { validate, apiVersions });
  };
  const distinct = samples.filter((sample) => Object.keys(sample.values).length > 0);
  const [defaults, ...others] = await inTurns([
    () => attempt({}, isSelfContained),
    ...distinct.map((sample) => () => attempt(sample.values, isSelfContained)),
    ...tests.map((test) => () => attempt(test.values, strict && isSelfContained)),
  ]);
  const own = others.slice(0, distinct.length);
  const failed = own.findIndex(({ error }) => error !== undefined);
  if (failed >= 0) {
    throw new UserError({
      code: 'chart/cannot-render',
      message: `The chart ${chart.metadata.name} does not render with ${distinct[failed]?.name}: ${own[failed]?.error}.`,
      fix: 'Correct those values.',
    });
  }
  if (defaults?.error !== undefined && own.length === 0) {
    throw new UserError({
      code: 'chart/needs-values',
      message: `The chart ${chart.metadata.name} does not render with its defaults: ${defaults.error}.`,
      fix: 'If it needs values, give them to `init` with --values FILE, or put them in the spec of a resource in samples/.',
    });
  }
  const base = defaults?.objects ? defaults : own[0];
  const first = sightingsIn(base);
  return {
    first,
    objects: (base?.objects ?? []).map(({ object }) => object),
    wanted: [...first, ...own.flatMap(sightingsIn)],
    refusals: others
      .slice(distinct.length)
      .flatMap(({ error }, index) =>
        error ? [`The chart refuses the values for ${tests[index]?.name}: ${error}.`] : [],
      ),
    tested: others.slice(distinct.length).flatMap(sightingsIn),
  };
}

function sightingsIn(rendering: Rendering | undefined): Sighting[] {
  return (rendering?.objects ?? [])
    .map(({ template, object }) => ({ template, outline: outlineOf(object) }))
    .filter(({ outline }) => !isTestHook(outline));
}

/** Runs as many at once as there are processors, and lets all end before a failure is passed on. */
async function inTurns<T>(jobs: (() => Promise<T>)[]): Promise<T[]> {
  const results: T[] = [];
  const queue = jobs.entries();
  const worker = async () => {
    for (const [position, job] of queue) results[position] = await job();
  };
  const outcomes = await Promise.allSettled(Array.from({ length: Math.min(8, availableParallelism()) }, worker));
  for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
  return results;
}

/** The values in the chart's ci/ folder. They are the maintainers' own business, so unreadable ones are passed over. */
export function testValuesOf({ files }: Chart): NamedValues[] {
  return [...files.keys()]
    .filter((name) => CI_VALUES.test(name))
    .flatMap((name) => {
      try {
        return [{ name, values: parseValues(textOf(files, name), name) }];
      } catch {
        return [];
      }
    });
}

function placeholderAt(path: string): JsonObject {
  const keys = path.replace(/\[.*/, '').split(/(?<!\\)\./);
  return nested(
    keys.map((key) => key.replaceAll('\\.', '.')),
    '',
  );
}

function nested(path: string[], value: unknown): JsonObject {
  return path.reduceRight((inner, key) => ({ [key]: inner }), value) as JsonObject;
}

/** Those of a subchart that is off by default are included, since any resource may switch it on. */
export function crdsOf(root: Chart): JsonObject[] {
  const charts = new Map([...chartsWithin(root)].map(({ chart, folder }) => [chart, folder]));
  return [...charts].flatMap(([{ files }, folder]) =>
    [...files.keys()]
      .filter((name) => /^crds\/.*\.(?:ya?ml|json)$/i.test(name))
      .flatMap((name) => parseYamlDocuments(textOf(files, name), folder + name).filter(isRecord)),
  );
}

function templatesOf(root: Chart): string {
  return [...chartsWithin(root)]
    .flatMap(({ chart: { files } }) =>
      [...files.keys()].filter((name) => name.startsWith('templates/')).map((name) => textOf(files, name)),
    )
    .join('\n');
}

/** A fact that is missed keeps Helm from running when it should, so a survey that gave up proves none of them false. */
function factsOf(root: Chart, { readsKubeVersion, apiVersions, lookups, unfinished }: Survey): ChartAnalysis['facts'] {
  const isUnsure = unfinished.length > 0;
  return {
    readsKubeVersion: isUnsure || readsKubeVersion || root.metadata.kubeVersion !== undefined,
    apiVersions: isUnsure ? [...new Set(['*', ...apiVersions])] : apiVersions,
    usesLookup: isUnsure || lookups.length > 0,
  };
}
