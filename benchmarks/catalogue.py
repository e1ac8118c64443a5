"""Every benchmark: its name, its function under suites/, and what it measures."""

BENCHMARKS = {
    # How good an answer for the evaluations
    "arena": ("arena:run", "Solvers' answers on tracks of problems, beside their peers'."),
    "arena-report": ("arena:report", "The same tables, or a picture, from files of runs."),
    "arena-peers": ("arena:replay_peers", "Record all the peers' runs again, which takes hours."),
    "cutest": ("cutest:costs", "Evaluations on CUTEst problems, beside SciPy's solvers."),
    "batches": ("arena:batches", "The rounds that batches need to match single points."),
    "claims": ("claims:claims", "How often a claimed success, value or place is false."),
    "error-bars": ("robustness:error_bars", "How often the error bars hold the truth."),
    "edges": ("robustness:edges", "Whether more budget helps on awkward problems."),
    "spsa-quartic": ("stochastic:quartic", "SPSA and its relatives on Spall's skewed quartic."),
    "variational": ("stochastic:variational", "Variational optimisation beside CatCMA."),
    # Laboratory campaigns
    "campaigns": ("campaigns:published", "Published screens: descriptors and earlier campaigns."),
    "campaigns-yield": ("campaigns:yields", "The best yield of the arylation that EDBO ran."),
    "campaigns-errors": ("campaigns:predictions", "How often predictions hold the truth."),
    # Tuning models
    "conditional": ("conditional:boosters", "XGBoost's conditional parameters, beside Optuna."),
    "conditional-fair": ("conditional:fairness", "Whether a branch that starts poorly is found."),
    "optuna-pruned": ("conditional:pruned", "The sampler and the pruner on real jobs, beside TPE."),
    "fidelity": ("fidelity:subsets", "XGBoost on shares of the data, beside Optuna's pruners."),
    "fidelity-functions": ("fidelity:functions", "What a coarse level saves, or costs if it lies."),
    "fidelity-mesh": ("fidelity:mesh", "A calibration on finer and finer meshes."),
    "fidelity-front": ("fidelity:front", "Two goals with a coarse level."),
    "stopping": ("stopping:networks", "Early stopping on networks' curves, beside Hyperband."),
    "stopping-jobs": ("stopping:jobs", "The same on real jobs, in half the CPU time."),
    "stopping-shapes": ("stopping:shapes", "What stopping loses where first steps mislead."),
    "stopping-time": ("stopping:decisions", "The time to decide on a report."),
    # Several goals
    "fronts": ("fronts:hypervolumes", "The hypervolume that 60 trials reach, beside Optuna."),
    "fronts-tables": ("fronts:tables", "The same on tables of real experiments."),
    "fronts-noise": ("fronts:error_bars", "How often the front's error bars hold the truth."),
    "fronts-scale": ("fronts:scale", "A suggestion's time and memory, with many goals."),
    "fronts-cheap": ("fronts:cheap", "Thousands of trials on 30 parameters, beside NSGA-II."),
    # Calibration
    "calibrate-cutest": ("cutest:residuals", "`calibrate` on CUTEst, beside DFO-LS and SciPy."),
    "calibrate-noisy": ("calibration:stochastic", "Stochastic simulators: DFO-LS, tranquilo."),
    "calibrate-coverage": ("calibration:coverage", "How often a posterior holds the truth."),
    "calibrate-time": ("calibration:own_time", "Its own time, up to 10,000 outputs."),
    # The optimiser's own time
    "own-time": ("overhead:own_time", "The default method's time an evaluation, beside peers."),
    "overhead": ("overhead:model_free", "SPSA's time and memory, beside noisyopt and Qiskit."),
    "run-loop": ("overhead:run_loop", "The run loop's time, with a method that does nothing."),
    "plates": ("plates:timing", "A plate's time and memory, from up to a million candidates."),
    # Workers, studies, the command and the report
    "workers": ("workers:busy", "How busy 16 workers are kept, beside Optuna."),
    "study-saving": ("saving:cost", "What saving a trial costs, and opening a large study."),
    "study-sharing": ("kills:sharing", "Whether processes that share a study survive kills."),
    "study-kills": ("kills:survival", "Whether studies survive SIGKILL at random moments."),
    "command-help": ("command:start_up", "How soon --help answers, beside Optuna's."),
    "command-trial": ("command:trial", "The time that `thalweg run` adds to a trial."),
    "command-candidates": ("command:candidates", "`thalweg suggest` among 100,000 candidates."),
    "command-suggest": ("command:suggest", "The time of `thalweg suggest`, beside GPSampler."),
    "command-campaign": ("command:campaign", "How good five rounds of `thalweg suggest` get."),
    "report": ("report:writing", "The time to write the report, beside Optuna's plots."),
    "report-kinds": ("report:goals_and_fits", "The same for goals, calibrations and curve fits."),
    # Adapters
    "vqe": ("vqe:energies", "`scipy_method` beside Qiskit's NFT and SPSA, on quantum circuits."),
    "sklearn-search": ("sklearn:search", "ThalwegSearchCV beside RandomizedSearchCV."),
    "torch-spsa": ("torch:spsa_step", "A step of PyTorch SPSA on 10 million weights."),
    "gpu": ("torch:gpu", "Gaussian processes and variational optimisation on a GPU."),
    # Gaussian processes
    "gp-agreement": ("gp:agreement", "Regression's agreement with scikit-learn."),
    "gp-fit": ("gp:fit", "A whole fit, beside scikit-learn and GPyTorch."),
    "gp-likelihood": ("gp:likelihood", "One evidence and its gradient, beside the same peers."),
    "gp-large": ("gp:large", "A fit through inducing points, and predictions."),
    "gp-outputs": ("gp:outputs", "Many outputs on one factorisation, beside scikit-learn."),
    "gp-threads": ("gp:threads", "A fit on one thread, and on the default threads."),
    "gp-classification": ("gp:classification", "Classification, beside scikit-learn."),
    # Newton and Laplace
    "newton-minimize": ("newton:minimize", "`newton.minimize` beside SciPy's trust-exact."),
    "newton-root": ("newton:root", "`newton.root` beside SciPy's newton_krylov."),
    "newton-bvp": ("newton:boundary_values", "`solve_operator` beside SciPy's solve_bvp."),
    "newton-simplex": ("newton:simplex", "`minimize_simplex` beside SciPy's SLSQP."),
    "laplace": ("newton:laplace", "`laplace` beside MIGRAD and HESSE from iminuit."),
    "fit-nist": ("fits:nist", "`curve_fit` on NIST's nonlinear regressions, beside SciPy."),
    "fit-starts": ("fits:starts", "`curve_fit` on everyday curves from poor starts, beside SciPy."),
    "fit-time": ("fits:times", "The time of `curve_fit`, beside SciPy, lmfit and iminuit."),
}

# These compare one thread with the libraries' default. All others run on one.
DEFAULT_THREADS = {"own-time", "gp-threads"}
