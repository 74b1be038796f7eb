import * as z from 'zod';

export const Spec = z.object({
  rotateEvery: z
    .string()
    .regex(/^[1-9][0-9]{0,3}[smhd]$/)
    .default('30d')
    .meta({ description: 'How long a password lasts, such as 12h or 30d.' }),
  length: z.int().min(16).max(128).default(32).meta({ title: 'Password Length' }),
  users: z
    .record(z.string(), z.string())
    .optional()
    .meta({ description: 'The labels of the Deployments to restart after a rotation.' }),
});

export const Status = z.object({
  secretName: z.string().meta({ title: 'Secret', widget: 'secret' }),
  rotatedAt: z.iso.datetime(),
  nextRotation: z.iso.datetime(),
});

/** The first version counted whole days, and knew its users only by their `app` label. */
export const AlphaSpec = z.object({
  days: z.int().min(1).max(9999).default(30),
  app: z.string().optional(),
});

export const DAY = 86_400_000;
const UNITS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: DAY };

export function milliseconds(period: string): number {
  return parseInt(period) * (UNITS[period.slice(-1)] ?? DAY);
}
