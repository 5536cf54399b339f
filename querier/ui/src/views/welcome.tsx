import { useState } from "preact/hooks";
import { linkTo, param } from "../address";
import { token } from "../api";

function Snippet({ title, code }: { title: string; code: string }) {
  const [isCopied, setCopied] = useState(false);
  // Browsers have no clipboard on plain HTTP to another host. There, a click selects the code.
  const copy = () => void navigator.clipboard.writeText(code).then(() => setCopied(true));
  return (
    <>
      <h3>{title}</h3>
      <div class="snippet">
        <pre>{code}</pre>
        {isSecureContext && <button onClick={copy}>{isCopied ? "Copied" : "Copy"}</button>}
      </div>
    </>
  );
}

export function Welcome() {
  const url = new URL(".", location.href).href.replace(/\/$/, "");
  const snippets = {
    "A shell": `curl -d 'main;work 100' '${url}/ingest?name=hello'`,
    Go: `pyroscope.Start(pyroscope.Config{ApplicationName: "shop", ServerAddress: "${url}"})`,
    Python: `pyroscope.configure(application_name="shop", server_address="${url}")`,
    "Node.js": `Pyroscope.init({appName: "shop", serverAddress: "${url}"}); Pyroscope.start()`,
    Java: `PYROSCOPE_APPLICATION_NAME=shop PYROSCOPE_SERVER_ADDRESS=${url} java -javaagent:pyroscope.jar -jar app.jar`,
  };
  return (
    <section class="prose">
      <h2>No profiles in this range</h2>
      <p>
        Choose a longer one, <a href={linkTo("upload")}>upload a file</a>, or point one of
        Pyroscope's SDKs here.
        {token.get() && " Give it a token with the scope write, as the password of Basic."}
        {param("tenant") && " Give it your tenant too, which goes in the header X-Scope-OrgID."}
      </p>
      {Object.entries(snippets).map(([title, code]) => (
        <Snippet title={title} code={code} />
      ))}
    </section>
  );
}
