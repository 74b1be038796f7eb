import { artifactOf, extendImage, SCRATCH } from '../../src/oci/assemble.ts';
import type { RunSettings } from '../../src/oci/image.ts';
import { createLayer } from '../../src/oci/layer.ts';
import { pushArtifact } from '../../src/oci/push.ts';
import { RegistryClient } from '../../src/oci/registry.ts';
import type { TestRegistry } from './registry.ts';

export const STAND_INS = {
  node: ['nodejs/bin/node'],
  opm: ['bin/opm', 'bin/grpc_health_probe'],
};

/** Pushes a tiny image with an executable file at each path, and gives its reference. It can be built on, not run. */
export async function pushStandIn(
  registry: TestRegistry,
  name: string,
  programs: string[],
  { architectures = ['amd64'], settings = {} }: { architectures?: string[]; settings?: RunSettings } = {},
) {
  const images = architectures.map(async (architecture) => {
    const files = new Map(programs.map((path) => [path, `${path} for ${architecture}`]));
    const layer = await createLayer('stand-in', files, Object.fromEntries(programs.map((path) => [path, 0o755])));
    return extendImage({ ...SCRATCH, config: { ...SCRATCH.config, architecture } }, [layer], settings);
  });
  const image = `${registry.host}/${name}`;
  await pushArtifact(new RegistryClient({ env: registry.env }), artifactOf(await Promise.all(images)), image);
  return image;
}
