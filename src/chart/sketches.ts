import { isRecord, type JsonObject } from '../base/json.ts';
import { packageVersion } from '../base/package.ts';
import { remember } from '../oci/cache.ts';
import type { Rendering } from './render.ts';

/** What permissions depend on. The rest is most of the bulk, and may be secret. */
const KEPT = ['apiVersion', 'kind', 'metadata', 'rules', 'aggregationRule', 'roleRef'];
const KEPT_IN_SPEC = ['group', 'names', 'scope', 'host'];

/**
 * A rendering cut down to what permissions depend on, from the cache if it is there. A chart's test values are most of
 * what Helm has to render, and every command would render them again.
 */
export async function sketched(key: unknown, render: () => Promise<Rendering>): Promise<Rendering> {
  let fresh: Rendering | undefined;
  try {
    return await remember(['chart sketch', packageVersion(), key], async () => {
      fresh = await render();
      if (!fresh.objects) throw new Error('A failure may be a passing one, and is not kept.');
      return { objects: fresh.objects.map(({ template, object }) => ({ template, object: sketchOf(object) })) };
    });
  } catch (error) {
    if (fresh) return fresh; // Also where the cache cannot be written.
    throw error;
  }
}

function sketchOf(object: JsonObject): JsonObject {
  const spec = isRecord(object.spec) ? object.spec : {};
  const pick = (from: JsonObject, keys: string[]) => Object.entries(from).filter(([key]) => keys.includes(key));
  return {
    ...Object.fromEntries(pick(object, KEPT)),
    spec: { ...Object.fromEntries(pick(spec, KEPT_IN_SPEC)), ...('tls' in spec && { tls: {} }) },
  };
}
