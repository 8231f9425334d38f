// What the REST API gives; /api/openapi.json has it in full.

type Role = "viewer" | "operator" | "admin";
type Scalar = string | number | boolean;
type Child = Node | string | null | undefined | false;

interface User {
  id: number;
  name: string;
  role: Role;
  disabled: boolean;
  templates: number[];
  last_login_at: string | null;
}

interface Session {
  user: User;
  csrf_token: string;
  server: { version: string; upload_limit_bytes: number; keep_age_s: number };
}

interface Token {
  id: number;
  name: string;
  user: string;
  created_at: string;
  expires_at: string | null;
  last_used_at: string | null;
}

interface Parameter {
  name: string;
  label: string;
  type: string;
  default: Scalar | null;
  min?: number | null;
  max?: number | null;
  choices?: string[] | null;
  max_length?: number | null;
}

interface Template {
  id: number;
  name: string;
  description: string;
  playbook: string;
  inventory: string;
  key_file: string | null;
  allow_limit: boolean;
  parameters: Parameter[];
}

interface Catalog {
  playbooks: { name: string; built_in: boolean; description: string; parameters: Parameter[] }[];
  inventories: string[];
  key_files: string[];
  folders: { playbooks: string; inventories: string; keys: string };
}

interface Run {
  id: number;
  template: number | null;
  template_name: string;
  user: string;
  playbook: string;
  inventory: string;
  parameters: Record<string, Scalar>;
  limit: string[];
  note: string;
  status: string;
  message: string | null;
  created_at: string;
  started_at: string | null;
  ended_at: string | null;
}

interface RunFile {
  name: string;
  bytes: number;
}

interface Result {
  id: number;
  kind: "upload" | "host" | "fleet";
  name: string;
  run: number | null;
  template_name: string | null;
  note: string | null;
  user: string;
  bytes: number;
  db_time_s: number | null;
  finding: string | null;
  created_at: string;
}

interface AuditEntry {
  id: number;
  at: string;
  user: string | null;
  address: string | null;
  action: string;
  detail: string;
}

interface Check {
  title: string;
  status: string;
  found: string;
  fixes: { text: string; commands: string[] }[];
}

interface Operation {
  summary: string;
  tags: string[];
  "x-least-role": Role | null;
  parameters: { name: string; in: string }[];
}

/** A page's path parameters and query, and a signal for when the user has left it. */
interface Visit {
  ids: number[];
  query: URLSearchParams;
  signal: AbortSignal;
}
