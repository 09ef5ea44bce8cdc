import base64

from support import write_file

from hf_pasttense.reporting.legacy_page import find_legacy_page_files


def test_a_page_of_release_0_4_owns_only_the_figures_and_tables_that_it_shows(tmp_path):
    image = base64.b64encode(b"<svg>rho</svg>").decode()
    table = "% Needs \\usepackage{booktabs,adjustbox}\n\\begin{table}\n\\caption{Fit. A note.}\n"
    files = {
        "figures/rho.svg": "<svg>rho</svg>",
        "figures/rho.pdf": "Matplotlib",
        "tables/fit.tex": table,
        "index.html": f'Made with hf-pasttense. <img src="data:image/svg+xml;base64,{image}">'
        '<summary>Fit</summary><p class="note">A note.</p>',
    }
    user_files = {"figures/user.svg": "<svg/>", "tables/user.tex": table.replace("Fit", "My fit")}
    for name, text in (user_files | files).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        write_file(tmp_path / name, text)
    assert sorted(find_legacy_page_files(tmp_path)) == sorted(files)
