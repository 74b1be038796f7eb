import { UserError } from '../base/errors.ts';
import type { Files } from '../base/files.ts';
import { formatPlatform, type Image } from '../oci/image.ts';
import { openImage } from '../oci/pull.ts';
import type { RegistryClient } from '../oci/registry.ts';

/** Those that OpenShift runs on, and for which both Node and Helm are made. */
const PLATFORMS = ['linux/amd64', 'linux/arm64', 'linux/ppc64le', 'linux/s390x'];
const ALIASES = new Map([
  ['x86_64', 'amd64'],
  ['aarch64', 'arm64'],
  ['arm64/v8', 'arm64'],
]);

/** A comma list such as `linux/amd64,arm64`, in a fixed order so that the spelling does not change the digest. */
export function parsePlatforms(list: string): string[] {
  const wanted = list.split(',').map((word) => {
    const architecture = word.trim().replace(/^linux\//, '');
    const platform = `linux/${ALIASES.get(architecture) ?? architecture}`;
    if (PLATFORMS.includes(platform)) return platform;
    throw new UserError({
      code: 'usage/bad-platform',
      message: `"${word}" is not a platform that an operator can be built for.`,
      fix: `Give a comma list from ${PLATFORMS.join(', ')}.`,
    });
  });
  return PLATFORMS.filter((platform) => wanted.includes(platform));
}

/** A base's image for each wanted platform; by default for each of ours that it has. */
export async function pullBase(client: RegistryClient, base: string, platforms?: readonly string[]): Promise<Image[]> {
  const { variants } = await openImage(client, base);
  const offered = variants.map(({ platform }) => formatPlatform(platform));
  const chosen = (platforms ?? PLATFORMS).flatMap((platform) => variants[offered.indexOf(platform)] ?? []);
  if (chosen.length === 0 || chosen.length < (platforms?.length ?? 0)) {
    const missing = (platforms ?? PLATFORMS).filter((platform) => !offered.includes(platform));
    throw new UserError({
      code: 'image/no-platform',
      message: `${base} has no image for ${missing.join(', ')}. It has: ${offered.join(', ') || 'none'}.`,
      fix: 'Choose another base image, or name other platforms with --platform.',
    });
  }
  return Promise.all(chosen.map((variant) => variant.pull()));
}

/** The kubelet can hold `runAsNonRoot` only against a number, so a base's named or root user is replaced. */
export function nonRootUser(base: Image, fallback: string): string {
  const user = base.config.config?.User ?? '';
  return /^[1-9]\d*(?::\d+)?$/.test(user) ? user : fallback;
}

export function underFolder(folder: string, files: Files): Files {
  return new Map([...files].map(([path, content]) => [`${folder}/${path}`, content]));
}
