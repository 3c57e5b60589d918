name: classification
head: svm # or linear, knn
