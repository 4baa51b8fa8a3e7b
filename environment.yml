# conda env create -f environment.yml, from the root of the checkout
name: dangerband
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[generate,endpoint,cluster,frameworks,lab,test]
