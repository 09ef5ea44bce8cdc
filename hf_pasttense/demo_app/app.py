"""The Gradio demo. It listens on the loopback interface only, and sends no analytics."""

import os
from collections.abc import Sequence
from typing import Any

from hf_pasttense import Record
from hf_pasttense.comparison.models import name_models
from hf_pasttense.data.experiments.reader import load_experiment
from hf_pasttense.demo_app.answers import AnswerRenderer
from hf_pasttense.demo_app.people import find_experiments
from hf_pasttense.errors import InputError
from hf_pasttense.io.sources import Source
from hf_pasttense.runs.inflector import Inflector
from hf_pasttense.runs.loading import UserLearners

HOST = "127.0.0.1"
DEFAULT_PORT = 7860
MAX_PORT = 65535


def demo(
    models: Any,
    port: int | None = None,
    *,
    experiment: Source | None = None,
    features: str = "",
    learner: UserLearners = None,
    block: bool = True,
) -> Any:
    """Serve a local page on which to query models.

    Args:
        models: A model as for `Inflector.load`, a list of them, or a dictionary of them by name.
        port: The TCP port. The default is the first free port from 7860.
        experiment: The experiment whose responses are shown. By default, all that suit the first model are.
        features: The feature tags that are selected initially.
        learner: As for `Inflector.load`.
        block: Serve until Ctrl-C. If False, return at once.

    Returns:
        The Gradio app, which has `local_url` and `close`.
    """
    if port is not None and not 1 <= port <= MAX_PORT:
        raise InputError(f"A port is a number from 1 to {MAX_PORT}.")
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"  # some of Gradio's requests ignore `analytics_enabled`
    os.environ["GRADIO_RUN_HISTORY"] = "False"  # stores queries in the browser; older Gradio has no such argument
    try:
        import gradio
    except ImportError:
        raise InputError("The demo needs Gradio: pip install 'hf-pasttense[demo]'") from None
    sources = name_models(models)
    inflectors = {name: Inflector.load(source, learner=learner) for name, source in sources.items()}
    first_name = next(iter(sources))
    snapshot = inflectors[first_name].snapshot
    if experiment is None:
        experiments, unavailable_names = find_experiments(sources[first_name], snapshot, features)
    else:
        experiments, unavailable_names = [load_experiment(experiment, snapshot, None, features)], []
    app = _build_app(gradio, AnswerRenderer(inflectors, experiments), features, unavailable_names)
    fonts: Record = {"font": ["system-ui", "sans-serif"], "font_mono": ["monospace"]}
    try:
        app.launch(
            server_name=HOST,
            server_port=port,
            share=False,
            ssr_mode=False,
            mcp_server=False,
            enable_monitoring=False,
            footer_links=[],
            theme=gradio.themes.Base(**fonts),  # the default fonts are fetched from Google
            quiet=True,
            prevent_thread_lock=True,
        )
    except OSError:
        raise InputError(f"Port {port or DEFAULT_PORT} is in use. Choose another with --port.") from None
    if block:
        print(f"Open {app.local_url} in a browser. Ctrl-C ends the demo.", flush=True)
        app.block_thread()
    return app


def _build_app(gradio: Any, renderer: AnswerRenderer, features: str, unavailable_names: Sequence[str]) -> Any:
    """Return the page's `Blocks`. `gradio` is the module, which is an optional dependency."""
    snapshot = renderer.snapshot
    bundles = snapshot.features.bundles
    default_bundle = snapshot.features.resolve_bundle(features) if features else bundles[0]
    placeholder = "walk, spling, or IPA between slashes: /splɪŋ/" if snapshot.notation.is_english_ipa else ""
    nonce_words = renderer.list_nonce_words()

    def select_nonce_word(query: str | None, bundle: str) -> Any:
        """Answer for the first nonce word whose label matches `query`, or else for `query` as a typed word."""
        text = (query or "").strip()
        if not text:
            return gradio.skip()
        labels = [label for label in nonce_words if text.casefold() in label.casefold()]
        labels.sort(key=lambda label: (label != text, label.split()[0].casefold() != text.casefold()))
        if labels:
            word = nonce_words[labels[0]]
            text = f"/{word.lemma}/" if snapshot.is_transcribed else word.lemma
            bundle = word.features or bundle
        return text, bundle, renderer.render_answers(text, bundle)

    def handle_menu_key(bundle: str, event: gradio.KeyUpData) -> Any:
        return select_nonce_word(event.input_value, bundle) if event.key == "Enter" else gradio.skip()

    with gradio.Blocks(title="pasttense", analytics_enabled=False, fill_width=True) as app:
        gradio.HTML(renderer.render_introduction(unavailable_names), js_on_load=None, padding=False)
        with gradio.Row(equal_height=True):
            word_box = gradio.Textbox(label="Type a word", placeholder=placeholder, autofocus=True, scale=3)
            features_menu = gradio.Dropdown(bundles, value=default_bundle, label="Features", visible=len(bundles) > 1)
            submit_button = gradio.Button("Inflect", variant="primary")
            nonce_menu = gradio.Dropdown(
                list(nonce_words), value=None, label="Or pick a nonce word", visible=bool(nonce_words), scale=3
            )
        output = gradio.HTML(js_on_load=None, padding=False)
        # Learners are not thread-safe. By default, an event that occurs while its handler runs is dropped.
        options = {"concurrency_id": "models", "show_progress": "hidden", "trigger_mode": "always_last"}
        triggers = [word_box.submit, submit_button.click, features_menu.select]
        gradio.on(triggers, renderer.render_answers, [word_box, features_menu], output, **options)
        menu_outputs = [word_box, features_menu, output]
        # A dropdown's `input` event would also fire when it loses the focus.
        nonce_menu.select(select_nonce_word, [nonce_menu, features_menu], menu_outputs, **options)
        nonce_menu.key_up(handle_menu_key, features_menu, menu_outputs, **options)
    return app
