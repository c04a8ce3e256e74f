# /// script
# dependencies = ["scikit-learn"]
# ///
import threadpoolctl
from sklearn import datasets, ensemble, model_selection

features, labels = datasets.load_iris(return_X_y=True)
forest = ensemble.RandomForestClassifier(10, random_state=0)
print(model_selection.cross_val_score(forest, features, labels, n_jobs=2).round(2))
print(sorted(pool["internal_api"] for pool in threadpoolctl.threadpool_info()))
