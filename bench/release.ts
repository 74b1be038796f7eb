// What `release --push` of the JITServer example costs on a local registry, and `catalog graph` on a large catalog.
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { packageRoot } from '../src/base/package.ts';
import { pushStandIn, STAND_INS } from '../test/support/images.ts';
import { startRegistry } from '../test/support/registry.ts';
