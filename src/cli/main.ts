#!/usr/bin/env node
import { runProgram } from './program.ts';

// A closed pipe, as in `opwright manifests | head`, is the reader's choice and no failure.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
  process.exit();
});

await runProgram(process.argv.slice(2));
